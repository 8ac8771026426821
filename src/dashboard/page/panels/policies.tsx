import type { Config, Stats } from "../answers.ts";
import { formatAlgorithm, formatCount, formatLimit } from "../format.ts";
import { OUTCOMES } from "../outcomes.ts";
import { Note, Panel, PolicyName } from "../parts.tsx";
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
  const { name, rate, plans = {}, blockFor, lease, overdraft, onError } = policy;
  return (
    <li>
      <div class="grows">
        <PolicyName name={name} /> {formatLimit(rate)}
        <Note>
          {formatAlgorithm(rate)}
          {blockFor && `, blocks for ${blockFor}`}
          {lease && `, leases of ${lease}`}
          {overdraft && `, an overdraft of ${formatCount(overdraft)}`}, on error {onError}
          {Object.entries(plans).map(([plan, rate]) => ` · ${plan}: ${formatLimit(rate)}`)}
        </Note>
        <p class="legend">
          {OUTCOMES.filter(({ field }) => counts?.[field]).map(({ field, label }) => (
            <span key={field} data-outcome={field}>
              {label} <b>{formatCount(counts?.[field] ?? 0)}</b>
            </span>
          ))}
          {counts?.givenBack ? (
            <span>
              Given back <b>{formatCount(counts.givenBack)}</b>
            </span>
          ) : null}
        </p>
      </div>
    </li>
  );
}
