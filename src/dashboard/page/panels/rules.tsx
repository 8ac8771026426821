import { formatCount, formatRule } from "../../../wording.ts";
import type { Config, Stats } from "../answers.ts";
import { Note, Panel, PolicyName, Warning } from "../parts.tsx";
import { useSession } from "../session.ts";
import type { Span } from "../spans.ts";

/** Among this many attempts, some user has probably mistyped a password. */
const ENOUGH_ATTEMPTS = 10;

const listed = (value: unknown) =>
  [value]
    .flat()
    .map((one) => (typeof one === "object" ? JSON.stringify(one) : one))
    .join(", ");

interface Traffic {
  stats: Stats;
  span: Span;
}

export function Rules({ traffic }: { traffic?: Traffic }) {
  const { rules } = useSession().config;
  return (
    <Panel id="rules" title="Rules">
      {rules.length === 0 && <Note>No rule is configured, so the proxy counts nothing.</Note>}
      <ol class="list">
        {rules.map((rule, index) => (
          <Rule key={String(index)} rule={rule} index={index} traffic={traffic} />
        ))}
      </ol>
    </Panel>
  );
}

function Rule({ rule, index, traffic }: { rule: Config["rules"][number]; index: number; traffic?: Traffic }) {
  const { config } = useSession();
  const { name, action, policy, method, path, ...rest } = rule;
  // Rules come as they were written, and may spell a policy's name in any letter case.
  const written = [policy ?? []].flat().map((one) => String(one).trim().toLowerCase());
  const policies = config.policies
    .map(({ name }) => name)
    .filter((name) => written.includes(name.toLowerCase()));
  const nameOrNumber = name ? String(name).trim() : index;
  const count = traffic?.stats.rules.find(({ rule }) => rule === nameOrNumber)?.count;
  const isIdle = !count && traffic && traffic.stats.topAddresses.length > 0;
  return (
    <li class="wraps">
      <div class="grows">
        <p>
          <span class="tag">{formatRule(nameOrNumber)}</span>{" "}
          <code>
            {method ? `${listed(method)} ` : ""}
            {listed(path ?? "/*")}
          </code>{" "}
          {policy ? "counts against " : "is "}
          {policies.map((name, at) => (
            <span key={name}>
              {at > 0 && ", "}
              <PolicyName name={name} />
            </span>
          ))}
          {!policy && <b>{/deny/i.test(String(action)) ? "denied" : "allowed"}</b>}
        </p>
        <Note>
          {Object.entries(policy ? { key: "ip", ...rest } : rest)
            .map(([field, value]) => `${field} = ${listed(value)}`)
            .join(" · ")}
        </Note>
        <Warning text={traffic && doubtAboutAttempts(rule, policies, traffic)} />
      </div>
      {count && (
        <p class="legend">
          <span>
            Matched <b>{formatCount(count)}</b>
          </span>
        </p>
      )}
      {isIdle && <span class="tag warning">No match in {traffic.span.duration}</span>}
    </li>
  );
}

/** A login rule that takes every answer for a success protects nothing, and nothing else shows it. */
function doubtAboutAttempts(rule: Config["rules"][number], policies: string[], { stats, span }: Traffic) {
  const field = ["countStatus", "exceptResponse"].find((name) => name in rule);
  const counts = stats.policies.find(
    ({ policy, allowed, givenBack }) =>
      policies.includes(policy) && givenBack >= Math.max(allowed, ENOUGH_ATTEMPTS),
  );
  if (!field || !counts) return undefined;
  const advice = `Try a wrong password: if that is given back too, ${field} does not tell failure from success.`;
  return `All ${formatCount(counts.givenBack)} attempts of the last ${span.duration} were given back. ${advice}`;
}
