import { useState } from "preact/hooks";
import { obstaclesOf, under, warningOfOwnRates } from "../../../operations/key-report.ts";
import { type Action, Propose, propose, say } from "../actions.tsx";
import { formatRate } from "../format.ts";
import { Form, Select } from "../forms.tsx";
import { formatTypedRate, RateFields, readRateFields, type TypedRate } from "../rate-fields.tsx";
import { config, isShadow, labelOf, policyInForce, policyNames } from "../session.ts";
import { type FullReport, isUnknown } from "../usage/customer.ts";
import { TopUpForm } from "../usage/top-ups.tsx";

/* Changes to one key. Where `policy` may be left out, that means every policy. */

export function KeyActions({ report }: { report: FullReport }) {
  const { buckets, rates, blocks, usages } = report;
  const obstacles = obstaclesOf(report, isShadow);
  const known = [...obstacles, ...buckets, ...rates, ...blocks, ...usages].flatMap(
    ({ policy }) => policy ?? [],
  );
  const offered = [...known, ...policyNames()];
  // The list opens on what refuses the key, or else on a policy of its own. It then stays, however buckets come and go.
  const [opening] = useState({ policy: offered[0], isKnown: known.length > 0 });
  const [chosen, choose] = useState<string>();
  const policy = chosen ?? opening.policy;
  // A policy that is only the first on offer may never count this key, so then every policy is the default.
  const scopes = [...new Set(chosen || opening.isKnown ? [policy, undefined] : [undefined, policy])];
  const causes = new Map(obstacles.map(({ policy, cause }) => [policy ?? undefined, cause]));
  const resetScopes = [...new Set([...(chosen ? [chosen] : []), ...causes.keys(), ...scopes])];
  const plans = [...new Set(config().policies.flatMap(({ plans = {} }) => Object.keys(plans)))];
  const plan = report.plan?.name ?? buckets.find((bucket) => bucket.plan)?.plan;
  const inForce = policyInForce(policy ?? "");
  const own = [...rates, ...buckets].find((one) => one.policy === policy);
  const options = policy ? [...new Set([...offered, policy].sort())] : [];

  return (
    <div class="result divided">
      <div class="buttons">
        {policy && (
          <Select label="Policy" options={options} textOf={labelOf} value={policy} onChoose={choose} />
        )}
        <Propose text="Block…" action={() => scopes.map((scope) => block(report, scope))} />
        <Propose
          text="Reset…"
          action={() => resetScopes.map((scope) => reset(report, scope, causes.get(scope)))}
        />
      </div>
      {policy && (
        <Form
          key={policy}
          verb="Set rate…"
          onSend={(field) => propose(setRate(report, policy, readRateFields(field)))}
        >
          <RateFields rate={own?.rate ?? inForce?.plans?.[plan ?? ""] ?? inForce?.rate} />
        </Form>
      )}
      {plans.length > 0 && (
        <Form verb="Set plan…" onSend={(field) => propose(setPlan(report, field("plan")))}>
          <Select label="Plan" name="plan" options={plans} value={plan} />
        </Form>
      )}
      <TopUpForm about={about(report)} policy={usages[0]?.policy} />
    </div>
  );
}

/** Says where a block under `policy` refuses nobody. */
export function warningOfShadow(policy?: string | null): string | undefined {
  const names = (policy ? [policy] : policyNames()).filter(isShadow).join(" or ");
  return names ? `It is not refused under ${names}, as shadow mode refuses nobody.` : undefined;
}

const UNUSED = "Nothing is stored for this key. If it is mistyped, this affects nobody.";
const STILL_BILLED = " So does its history, where what it has used is still there to be billed.";

const choiceOf = (policy?: string) => (policy ? `Only under ${policy}` : "Under every policy");
const about = (report: FullReport, warning = report.warning) => ({
  subject: report.key,
  warning: warning || (isUnknown(report) && UNUSED),
});

function block(report: FullReport, policy?: string): Action {
  const inVain = warningOfShadow(policy);
  const warning = [report.warning, inVain].filter(Boolean).join(" ");
  return {
    ...about(report, warning),
    title: "Block this key?",
    choice: choiceOf(policy),
    effect: `It is ${inVain ? "blocked" : "refused"} ${under(policy)}.`,
    verb: "Block",
    lasts: "1h",
    replaces: report.blocks.find((one) => !one.lockout && one.policy === (policy ?? null)),
    isDrastic: true,
    async perform(weir, duration) {
      await weir.block({ key: report.key, policy, duration });
      return { message: `The key is blocked ${under(policy)}.`, warning };
    },
  };
}

/** `cause` is why the key is refused there, if it is. */
const reset = (report: FullReport, policy?: string, cause?: string): Action => ({
  ...about(report),
  title: "Reset this key?",
  choice: cause ? `${choiceOf(policy)}, where it is ${cause}` : choiceOf(policy),
  effect: `Its usage and blocks ${under(policy)} are forgotten. Its own rates, plan and top-ups stay.${
    report.usages.some((usage) => usage.policy === (policy ?? usage.policy)) ? STILL_BILLED : ""
  }`,
  verb: "Reset",
  isDrastic: true,
  perform: (weir) => weir.reset({ key: report.key, policy }).then(say(`The key is reset ${under(policy)}.`)),
});

const setRate = (report: FullReport, policy: string, rate: TypedRate): Action => ({
  ...about(report),
  title: "Give this key its own rate?",
  effect: `It gets ${formatTypedRate(rate)} ${under(policy)}. What it has used carries over.`,
  verb: "Set rate",
  lasts: "forever",
  replaces: report.rates.find((one) => one.policy === policy),
  async perform(weir, duration) {
    const answer = await weir.setRate({ key: report.key, policy, rate, duration });
    const message = `The key has ${answer.rate && formatRate(answer.rate)}, ${under(policy)}.`;
    return { message, warning: answer.warning ?? report.warning };
  },
});

function setPlan(report: FullReport, plan: string): Action {
  const inVain = warningOfOwnRates(report, policyInForce);
  const rates = `the rates of the plan ${plan}${inVain ? " where it has no rate of its own" : ""}`;
  return {
    ...about(report, inVain),
    title: "Put this key on a plan?",
    effect: `It gets ${rates}, whatever plan its requests name. What it has used carries over.`,
    verb: "Set plan",
    lasts: "forever",
    replaces: report.plan,
    perform: (weir, duration) =>
      weir.setPlan({ key: report.key, plan, duration }).then(say(`The key is on the plan ${plan}.`)),
  };
}
