import { useState } from "hono/jsx/dom";
import { block, reset, setPlan, setRate } from "../actions/keys.ts";
import type { KeyReport } from "../answers.ts";
import { Form, RateFields, Select } from "../forms.tsx";
import { Propose } from "../parts.tsx";
import { labelOf, rateUnder } from "../policies.ts";
import { readRateFields, withScaledBurst } from "../rates.ts";
import { useSession } from "../session.ts";

export function KeyActions({ report }: { report: KeyReport }) {
  const { config, propose } = useSession();
  // The key's own policies come first. The choice then stays, however its buckets come and go.
  const known = [...report.buckets, ...report.rates, ...report.blocks].flatMap(({ policy }) => policy ?? []);
  const offered = [...known, ...config.policies.map(({ name }) => name)];
  const [chosen, choose] = useState<string | undefined>(known[0]);
  const policy = chosen ?? offered[0];
  // A policy that is only the first on offer may never count this key, so then every policy is the default.
  const scopes = [...new Set(chosen ? [chosen, undefined] : [undefined, policy])];
  const plans = new Set(config.policies.flatMap(({ plans = {} }) => Object.keys(plans)));
  const rate =
    [...report.rates, ...report.buckets].find((one) => one.policy === policy)?.rate ??
    rateUnder(config, policy ?? "", report.plan?.name);

  return (
    <div class="result divided">
      <div class="buttons">
        {policy !== undefined && (
          <Select
            label="Policy"
            options={Array.from(new Set([...offered, policy].sort()), (name) => [
              name,
              labelOf(config, name),
            ])}
            value={policy}
            onChoose={choose}
          />
        )}
        <Propose action={() => scopes.map((scope) => block(report, config, scope))}>Block…</Propose>
        <Propose action={() => scopes.map((scope) => reset(report, scope))}>Reset…</Propose>
      </div>
      {policy !== undefined && (
        <Form
          key={policy}
          onSend={(field) => propose(setRate(report, policy, withScaledBurst(readRateFields(field), rate)))}
        >
          <RateFields rate={rate} />
          <button type="submit">Set rate…</button>
        </Form>
      )}
      {plans.size > 0 && (
        <Form onSend={(field) => propose(setPlan(report, field("plan")))}>
          <Select label="Plan" name="plan" options={Array.from(plans, (plan) => [plan, plan])} />
          <button type="submit">Set plan…</button>
        </Form>
      )}
    </div>
  );
}
