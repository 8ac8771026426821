import { formatCount, formatRule } from "../../../wording.ts";
import type { Config } from "../answers.ts";
import { Legend, Panel, PolicyName, Row, Tag, Warning } from "../parts.tsx";
import { config, policyNames, traffic } from "../session.ts";

type Rule = Config["rules"][number];

/** Among this many attempts, some user has probably mistyped a password. */
const ENOUGH_ATTEMPTS = 10;

const listed = (value: unknown) =>
  [value]
    .flat()
    .map((one) => (typeof one === "object" ? JSON.stringify(one) : one))
    .join(", ");

export const Rules = () => (
  <Panel id="rules" title="Rules">
    {config().rules.length === 0 && <small>No rule is configured, so the proxy counts nothing.</small>}
    <ol>{config().rules.map(ruleRow)}</ol>
  </Panel>
);

function ruleRow(rule: Rule, index: number) {
  const { name, action, policy, priority, method, path, ...rest } = rule;
  const stats = traffic();
  // Rules come as they were written, and may spell a policy's name in any letter case.
  const written = [policy ?? []].flat().map((one) => String(one).trim().toLowerCase());
  const policies = policyNames().filter((name) => written.includes(name.toLowerCase()));
  const nameOrNumber = name ? String(name).trim() : index;
  const count = stats?.rules.find(({ rule }) => rule === nameOrNumber)?.count;
  const title = (
    <>
      <Tag>{formatRule(nameOrNumber)}</Tag> <code>{`${listed(method)} ${listed(path ?? "/*")}`.trim()}</code>
      {!policy && !priority && [" is ", <b>{/deny/i.test(String(action)) ? "denied" : "allowed"}</b>]}
      {priority ? [" goes ", <b>{String(priority).trim().toLowerCase()}</b>, policy ? " and" : ""] : ""}
      {policy ? " counts against " : ""}
      {policies.map((name, at) => [at > 0 && ", ", <PolicyName name={name} />])}
    </>
  );
  const fields = Object.entries(policy ? { key: "ip", ...rest } : rest);
  const note = fields.map(([field, value]) => `${field} = ${listed(value)}`).join(" · ");
  return (
    <Row title={title} note={note} below={<Warning text={doubtAboutAttempts(rule, policies)} />}>
      {count && <Legend figures={[["Matched", count]]} />}
      {!count && stats?.topAddresses[0] && <Tag tone="warning">No match in {stats.span.duration}</Tag>}
    </Row>
  );
}

/** A login rule that takes every answer for a success protects nothing, and nothing else shows it. */
function doubtAboutAttempts(rule: Rule, policies: string[]) {
  const field = ["countStatus", "countResponse", "exceptResponse"].find((name) => name in rule);
  const counts = traffic()?.policies.find(
    ({ policy, allowed, givenBack }) =>
      policies.includes(policy) && givenBack >= Math.max(allowed, ENOUGH_ATTEMPTS),
  );
  if (!field || !counts) return undefined;
  const advice = `Try a wrong password: if that is given back too, ${field} does not tell failure from success.`;
  return `All ${formatCount(counts.givenBack)} attempts of the last ${traffic()?.span.duration} were given back. ${advice}`;
}
