import { useState } from "hono/jsx/dom";
import { formatCount, formatLimit } from "../../../wording.ts";
import { changePolicy } from "../actions/policies.ts";
import type { Config, Stats } from "../answers.ts";
import { formatAlgorithm } from "../format.ts";
import { Form, RateFields } from "../forms.tsx";
import { OUTCOMES } from "../outcomes.ts";
import { Note, Panel, PolicyName } from "../parts.tsx";
import { policyInForce } from "../policies.ts";
import { readRateFields } from "../rates.ts";
import { useSession } from "../session.ts";

export function Policies({ stats }: { stats?: Stats }) {
  const { policies } = useSession().config;
  return (
    <Panel id="policies" title="Policies">
      {policies.length === 0 && (
        <Note>No policy is configured. Callers of the API can still state their own.</Note>
      )}
      <ul class="list">
        {policies.map((policy) => (
          <Policy
            key={policy.name}
            policy={policy}
            counts={stats?.policies.find((one) => one.policy === policy.name)}
          />
        ))}
      </ul>
    </Panel>
  );
}

function Policy({
  policy,
  counts,
}: {
  policy: Config["policies"][number];
  counts?: Stats["policies"][number];
}) {
  const { config, recent, isReadOnly, propose } = useSession();
  const {
    name,
    rate,
    plans = {},
    blockFor,
    lease,
    overdraft,
    shadow,
    onError,
  } = policyInForce(config, policy.name) ?? policy;
  const change = config.changes.find((one) => one.policy === name);
  const [isOpen, setIsOpen] = useState(false);
  return (
    <li class="wraps">
      <div class="grows">
        <PolicyName name={name} /> {formatLimit(rate)}
        {change && !change.fault && <span class="tag changed beside">Changed</span>}
        <Note>
          {formatAlgorithm(rate)}
          {blockFor && `, blocks for ${blockFor}`}
          {lease && `, leases of ${lease}`}
          {overdraft && `, an overdraft of ${formatCount(overdraft)}`}, on error {onError}
          {Object.entries(plans).map(([plan, rate]) => ` · ${plan}: ${formatLimit(rate)}`)}
        </Note>
        {counts && <Tally counts={counts} />}
      </div>
      {recent && !isReadOnly && (
        <button
          type="button"
          aria-label={`Change ${name}`}
          aria-expanded={isOpen ? "true" : "false"}
          onClick={() => setIsOpen(!isOpen)}
        >
          {isOpen ? "Close" : "Change"}
        </button>
      )}
      {isOpen && (
        <Form
          onSend={(field) =>
            propose(changePolicy(policy, readRateFields(field), field("shadow") !== "", change))
          }
        >
          <RateFields rate={rate} burst={change?.rate && change.change.burst} />
          <label>
            <input type="checkbox" name="shadow" checked={shadow} />
            Shadow
          </label>
          <button type="submit">Change for everybody…</button>
        </Form>
      )}
    </li>
  );
}

function Tally({ counts }: { counts: Stats["policies"][number] }) {
  const fields = [...OUTCOMES, { field: "givenBack", label: "Given back" } as const];
  return (
    <p class="legend">
      {fields
        .filter(({ field }) => counts[field] > 0)
        .map(({ field, label }) => (
          <span key={field} data-outcome={field}>
            {label} <b>{formatCount(counts[field])}</b>
          </span>
        ))}
    </p>
  );
}
