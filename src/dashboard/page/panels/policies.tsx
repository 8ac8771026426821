import { useState } from "preact/hooks";
import { formatCount, formatLimit } from "../../../wording.ts";
import { type Action, propose, say } from "../actions.tsx";
import type { Policy, PolicyChange } from "../answers.ts";
import { formatAlgorithm, formatChange, OUTCOMES } from "../format.ts";
import { Button, type Fields, Form } from "../forms.tsx";
import { type Figure, Legend, Panel, PolicyName, Row, Tag } from "../parts.tsx";
import { formatTypedRate, RateFields, readRateFields } from "../rate-fields.tsx";
import { config, isReadOnly, policyInForce, recent, traffic } from "../session.ts";

const COUNTS = [...OUTCOMES, ["givenBack", "Given back"] as const];

export const Policies = () => (
  <Panel id="policies" title="Policies">
    {config().policies.length === 0 && (
      <small>No policy is configured. Callers of the API can still state their own.</small>
    )}
    <ul>
      {config().policies.map((policy) => (
        <PolicyRow key={policy.name} {...policy} />
      ))}
    </ul>
  </Panel>
);

function PolicyRow(policy: Policy) {
  const [isOpen, setIsOpen] = useState(false);
  const { name, blockFor, lease, overdraft, onError } = policy;
  const { rate, plans = {}, shadow } = policyInForce(name) ?? policy;
  const change = config().changes.find((one) => one.policy === name);
  const counts = traffic()?.policies.find((one) => one.policy === name);
  const figures = COUNTS.flatMap(([field, label]): Figure[] =>
    counts?.[field] ? [[label, counts[field], field]] : [],
  );
  const tag = change && !change.fault && <Tag tone="changed">Changed</Tag>;
  const note = [
    formatAlgorithm(rate),
    blockFor && `, blocks for ${blockFor}`,
    lease && `, leases of ${lease}`,
    overdraft && `, an overdraft of ${formatCount(overdraft)}`,
    `, on error ${onError}`,
    Object.entries(plans).map(([plan, rate]) => ` · ${plan}: ${formatLimit(rate)}`),
  ];
  return (
    <Row
      title={[<PolicyName name={name} />, ` ${formatLimit(rate)}`, tag]}
      note={note}
      below={<Legend figures={figures} />}
    >
      {recent() && !isReadOnly() && (
        <Button
          text={isOpen ? "Close" : "Change"}
          aria-label={`Change ${name}`}
          aria-expanded={isOpen}
          onClick={() => setIsOpen(!isOpen)}
        />
      )}
      {isOpen && (
        <Form verb="Change for everybody…" onSend={(field) => propose(changePolicy(policy, field, change))}>
          <RateFields rate={rate} burst={change?.rate && change.change.burst} />
          <label class="choice">
            <input type="checkbox" name="shadow" defaultChecked={shadow} /> Shadow
          </label>
        </Form>
      )}
    </Row>
  );
}

/** The action that leaves a policy as the form has it. It throws if there is nothing to do. */
function changePolicy(policy: Policy, field: Fields, listed?: PolicyChange): Action {
  const [rate, shadow] = [readRateFields(field), field("shadow") !== ""];
  const earlier = listed?.fault ? undefined : listed;
  const configured = { ...policy.rate, shadow: policy.shadow, burst: undefined };
  const now = { ...configured, ...earlier?.change };
  const typed = { period: now.period, burst: undefined, ...rate, shadow };
  // Only what differs from the policy in force is sent, so the rest keeps its end. What is as configured again is ended.
  const differences = (["limit", "period", "burst", "shadow"] as const)
    .filter((field) => typed[field] !== now[field])
    .map((field) => [field, typed[field] === configured[field] ? null : typed[field]]);
  // With no difference, the one thing left to change is the end.
  const change = differences.length > 0 ? Object.fromEntries(differences) : earlier?.change;
  if (Object.values({ ...earlier?.change, ...change }).every((value) => value === null)) {
    if (listed) return endChange(policy.name);
    throw new Error("That is what the policy has already.");
  }

  const sentences = [
    `It allows ${formatTypedRate(rate)}, and is configured as ${formatLimit(policy.rate)}.`,
    shadow && "In shadow mode it refuses nobody: blocks under it stop refusing too, while bans hold.",
    !shadow && now.shadow && "It leaves shadow mode, and refuses.",
    "Usage carries over, and a key's own rate stays.",
    earlier && differences[0] && `A duration applies only to the ${Object.keys(change).join(" and the ")}.`,
  ];
  return {
    title: "Change this policy for everybody?",
    subject: policy.name,
    effect: sentences.filter(Boolean).join(" "),
    verb: "Change policy",
    lasts: "1d",
    replaces: earlier,
    isKeptByWeir: true,
    async perform(weir, duration) {
      const answer = await weir.setPolicy({ policy: policy.name, change, duration: duration || undefined });
      const made = answer.changes.find((one) => one.policy === policy.name);
      return {
        message: made ? `${policy.name} is now ${formatChange(made)}.` : "The change has ended already.",
      };
    },
  };
}

export const endChange = (policy: string): Action => ({
  title: "End this change?",
  subject: policy,
  effect: "Everybody is back under the policy as it is configured. Usage carries over.",
  verb: "End change",
  perform: (weir) => weir.setPolicy({ policy, change: null }).then(say(`${policy} is as configured again.`)),
});
