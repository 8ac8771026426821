import type { Config, Stats } from "../api.ts";
import { formatAlgorithm, formatCount, formatLimit, formatRule } from "../format.ts";
import { OUTCOMES } from "../outcomes.ts";
import { Note, Panel } from "../parts.tsx";

export function Policies({ config: { policies }, stats }: { config: Config; stats?: Stats }) {
  return (
    <Panel id="policies" title="Policies">
      {policies.length === 0 && (
        <Note>No policy is configured. Callers of the API can still state their own.</Note>
      )}
      <ul class="list">
        {policies.map(({ name, rate, blockFor, lease, overdraft, shadow, onError }) => {
          const counts = stats?.policies.find(({ policy }) => policy === name);
          return (
            <li key={name}>
              <div class="grows">
                <b>{name}</b>: {formatLimit(rate)} {shadow && <span class="tag warning">Shadow</span>}
                <Note>
                  {formatAlgorithm(rate)}
                  {blockFor && `, blocks for ${blockFor}`}
                  {lease && `, leases of ${lease}`}
                  {overdraft && `, an overdraft of ${formatCount(overdraft)}`}, on error {onError}
                </Note>
              </div>
              <p class="legend upright">
                {OUTCOMES.filter(({ field }) => counts?.[field]).map(({ field, label }) => (
                  <span key={field} data-outcome={field}>
                    {label} <b>{formatCount(counts?.[field] ?? 0)}</b>
                  </span>
                ))}
              </p>
            </li>
          );
        })}
      </ul>
    </Panel>
  );
}

const listed = (value: unknown) =>
  [value]
    .flat()
    .map((one) => (typeof one === "object" ? JSON.stringify(one) : one))
    .join(", ");

export function Rules({ config: { rules }, stats }: { config: Config; stats?: Stats }) {
  return (
    <Panel id="rules" title="Rules">
      {rules.length === 0 && <Note>No rule is configured, so the proxy counts nothing.</Note>}
      <ol class="list">
        {rules.map(({ name, action, policy, method, path, ...rest }, index) => {
          const nameOrNumber = name ? String(name).trim() : index;
          const count = stats?.rules.find(({ rule }) => rule === nameOrNumber)?.count;
          return (
            <li key={String(index)}>
              <span class="tag">{formatRule(nameOrNumber)}</span>
              <div class="grows">
                <code>
                  {method ? `${listed(method)} ` : ""}
                  {listed(path ?? "/*")}
                </code>{" "}
                {policy ? "counts against " : "is "}
                <b>{policy ? listed(policy) : /deny/i.test(String(action)) ? "denied" : "allowed"}</b>
                <Note>
                  {Object.entries(policy ? { key: "ip", ...rest } : rest)
                    .map(([field, value]) => `${field} = ${listed(value)}`)
                    .join(" · ")}
                </Note>
              </div>
              {count && (
                <p class="legend upright">
                  <span>
                    Matched <b>{formatCount(count)}</b>
                  </span>
                </p>
              )}
            </li>
          );
        })}
      </ol>
    </Panel>
  );
}
