import { under } from "../../../operations/key-report.ts";
import { counted, formatCount } from "../../../wording.ts";
import { type Action, Propose, say } from "../actions.tsx";
import type { KeyReport } from "../answers.ts";
import { formatRate, formatSpan } from "../format.ts";
import { PolicyName, Row, Tag, TimeLeft, Warning } from "../parts.tsx";
import { type FullReport, isUnknown, type PolicyUsage } from "../usage/customer.ts";
import { KeyUsage } from "../usage/key-usage.tsx";
import { revokeTopUp } from "../usage/top-ups.tsx";
import { warningOfShadow } from "./key-actions.tsx";

/** Something that the key has for a time, and the action that ends it sooner. */
interface Entry {
  tag: string;
  tone?: string;
  policy?: string | null;
  client?: string;
  /** What is shown where there is no policy. */
  name?: string;
  detail?: string;
  warning?: string | false;
  endsAtMs: number | null;
  end?: Action & { label: string };
}

export function KeyState({ report }: { report: FullReport }) {
  const { key, blocks, buckets, rates, plan, anchor, usages, pauses = [] } = report;
  if (isUnknown(report))
    return <small>Nothing is stored for exactly this key, so its buckets are full.</small>;
  const obstacles = [
    ...blocks.map((one) => lift(key, one.lockout ? "lockout" : "block", one)),
    ...pauses.map((one) => lift(key, "pause", one)),
  ];
  const terms = [
    ...(plan ? [clear(key, "plan", plan)] : []),
    ...(anchor ? [clear(key, "anchor", { ...anchor, name: anchor.from })] : []),
  ];
  const otherBuckets = buckets.filter((bucket) => !usages.some((usage) => isShownBy(usage, bucket)));
  return (
    <ul>
      {[...obstacles, ...terms].map(entryRow)}
      {usages.map((usage) => (
        <KeyUsage key={usage.policy} usage={usage} storedPlan={plan?.name} />
      ))}
      {otherBuckets.map(bucketRow)}
      {[...rates.map((own) => clearRate(key, own)), ...topUpsOf(report)].map(entryRow)}
    </ul>
  );
}

/** A stored rate that only slows the key down has a bucket that differs from its window, and then both are shown. */
const isShownBy = (usage: PolicyUsage, { policy, client, rate }: KeyReport["buckets"][number]) =>
  policy === usage.policy &&
  client === usage.client &&
  rate.algorithm === "fixed-window" &&
  rate.limit === usage.limit;

/** `inspect` adds up the top-ups that end together, while `usage` has each with its id. */
function topUpsOf({ key, topUps = [], usages }: FullReport): Entry[] {
  const withIds = usages.flatMap(({ policy, topUps }) =>
    topUps.map(({ id, permits, endsAtMs }) => ({
      policy,
      endsAtMs,
      detail: `${counted(permits, "permit")}, ${id === null ? "no id to revoke it by" : `id ${id}`}`,
      end: id === null ? undefined : revokeTopUp(key, policy, id, permits),
    })),
  );
  const others = topUps
    .filter(({ policy }) => !usages.some((usage) => usage.policy === policy))
    .map((one) => ({ ...one, detail: counted(one.permits, "permit") }));
  return [...withIds, ...others].map((entry) => ({ ...entry, tag: "Top-up" }));
}

const titleOf = ({ policy, client, name = "Every policy" }: Pick<Entry, "policy" | "client" | "name">) => [
  policy ? <PolicyName name={policy} /> : <b>{name}</b>,
  client && `, client ${client}`,
];

const entryRow = ({ tag, tone, detail, warning, end, ...entry }: Entry) => (
  <Row
    key={end && `${end.label} ${entry.client}`}
    title={[titleOf(entry), <Tag tone={tone}>{tag}</Tag>]}
    note={[detail && `${detail}, `, <TimeLeft of={entry} />]}
    below={<Warning text={warning} />}
  >
    {end && <Propose text={end.verb.replace(/ .*/, "")} label={end.label} action={() => end} />}
  </Row>
);

function bucketRow(bucket: KeyReport["buckets"][number]) {
  const { rate, plan, limit, used, remaining, leased, resetMs } = bucket;
  const hasSlots = rate.algorithm === "concurrency";
  const refill = hasSlots ? "" : ` Full in ${formatSpan(resetMs)}.`;
  const usage = hasSlots
    ? `${formatCount(used)} of ${formatCount(limit)} slots in use`
    : `${formatCount(used)} used, ${formatCount(remaining)} left${leased ? `, ${formatCount(leased)} leased` : ""}`;
  return (
    <Row
      title={titleOf(bucket)}
      figure={<span>{usage}</span>}
      share={used && used / (used + remaining)}
      color={remaining === 0 ? "refused" : "allowed"}
      note={`${formatRate(rate)}${plan ? `, on the plan ${plan}` : ""}.${refill}`}
    />
  );
}

const OBSTACLES = {
  block: { tag: "Blocked", tone: "danger", after: "Its usage and its other blocks stay." },
  lockout: {
    tag: "Locked out",
    tone: "danger",
    after: "The attempts that led to it are forgotten, so that the next one gets in.",
  },
  pause: { tag: "Paused", tone: "warning", after: "Callers may go ahead again." },
};

function lift(key: string, only: keyof typeof OBSTACLES, obstacle: Omit<Entry, "tag">): Entry {
  const { policy, client } = obstacle;
  const what = `The ${only} ${under(policy)}`;
  const end: Entry["end"] = {
    label: `Lift the ${only} under ${policy ?? "every policy"}`,
    subject: key,
    title: `Lift this ${only}?`,
    effect: `${what} ends. ${OBSTACLES[only].after}`,
    verb: `Lift ${only}`,
    perform: (weir) =>
      weir.unblock({ key, policy: policy ?? undefined, only, client }).then(say(`${what} is lifted.`)),
  };
  const warning = only !== "pause" && warningOfShadow(policy);
  return { ...obstacle, ...OBSTACLES[only], warning, end };
}

const WITHOUT = {
  plan: "It goes back to the plan that its requests name, or to each policy's own rate. Its anchor stays.",
  anchor:
    "Its windows count from the anchor that its requests name, or from each policy's own. Its plan stays.",
};

/** A plan or an anchor that has an end may have interrupted another, which comes back when it is cleared. */
function clear(key: string, field: keyof typeof WITHOUT, set: NonNullable<KeyReport["plan"]>): Entry {
  const { after } = set;
  const end: Entry["end"] = {
    label: `Clear the ${field}`,
    subject: key,
    title: `Clear this key's ${field}?`,
    effect: after ? `It goes back to the ${field} ${after}, which this one interrupted.` : WITHOUT[field],
    verb: `Clear ${field}`,
    async perform(weir) {
      const { plan, anchor, warning } = await weir.setPlan({ key, [field]: null });
      const left = field === "plan" ? plan?.name : anchor?.from;
      return { message: `The key's ${field} is ${left ? `${left} again` : "cleared"}.`, warning };
    },
  };
  return { ...set, tag: field === "plan" ? "Plan" : "Anchor", detail: after && `in place of ${after}`, end };
}

function clearRate(key: string, { policy, rate, endsAtMs }: KeyReport["rates"][number]): Entry {
  const end: Entry["end"] = {
    label: `Clear the rate under ${policy}`,
    subject: key,
    title: "Clear this key's own rate?",
    effect: `It goes back to the rate of the policy ${policy}, or of its plan.`,
    verb: "Clear rate",
    perform: (weir) => weir.setRate({ key, policy, rate: null }).then(say("The key's own rate is cleared.")),
  };
  return { policy, endsAtMs, tag: "Own rate", detail: formatRate(rate), end };
}
