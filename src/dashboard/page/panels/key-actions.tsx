import { useState } from "hono/jsx/dom";
import { obstaclesOf } from "../../../operations/key-report.ts";
import { block, reset, setPlan, setRate } from "../actions/keys.ts";
import type { KeyReport } from "../answers.ts";
import { Form, RateFields, Select } from "../forms.tsx";
import { Propose } from "../parts.tsx";
import { isShadow, labelOf, rateUnder } from "../policies.ts";
import { readRateFields } from "../rates.ts";
import { useSession } from "../session.ts";

export function KeyActions({ report }: { report: KeyReport }) {
  const { config, propose } = useSession();
  const obstacles = obstaclesOf(report, (name) => isShadow(config, name));
  const known = [...obstacles, ...report.buckets, ...report.rates, ...report.blocks].flatMap(
    ({ policy }) => policy ?? [],
  );
  const offered = [...known, ...config.policies.map(({ name }) => name)];
  // The list opens on what refuses the key, or else on a policy of its own. It then stays, however buckets come and go.
  const [opening] = useState({ policy: offered[0], isKnown: known.length > 0 });
  const [chosen, choose] = useState<string | undefined>(undefined);
  const policy = chosen ?? opening.policy;
  // A policy that is only the first on offer may never count this key, so then every policy is the default.
  const scopes = [...new Set(chosen || opening.isKnown ? [policy, undefined] : [undefined, policy])];
  const causes = new Map(obstacles.map(({ policy, cause }) => [policy ?? undefined, cause]));
  const resetScopes = [...new Set([...(chosen ? [chosen] : []), ...causes.keys(), ...scopes])];
  const plans = new Set(config.policies.flatMap(({ plans = {} }) => Object.keys(plans)));
  const plan = report.plan?.name ?? report.buckets.find((bucket) => bucket.plan)?.plan;
  const rate =
    [...report.rates, ...report.buckets].find((one) => one.policy === policy)?.rate ??
    rateUnder(config, policy ?? "", plan);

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
        <Propose action={() => resetScopes.map((scope) => reset(report, scope, causes.get(scope)))}>
          Reset…
        </Propose>
      </div>
      {policy !== undefined && (
        <Form key={policy} onSend={(field) => propose(setRate(report, policy, readRateFields(field)))}>
          <RateFields rate={rate} />
          <button type="submit">Set rate…</button>
        </Form>
      )}
      {plans.size > 0 && (
        <Form onSend={(field) => propose(setPlan(report, config, field("plan")))}>
          <Select label="Plan" name="plan" options={Array.from(plans, (name) => [name, name])} value={plan} />
          <button type="submit">Set plan…</button>
        </Form>
      )}
    </div>
  );
}
