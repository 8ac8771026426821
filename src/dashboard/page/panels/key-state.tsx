import type { Child } from "hono/jsx";
import { isBlank } from "../../../operations/key-report.ts";
import { formatCount } from "../../../wording.ts";
import { clear, clearRate, lift } from "../actions/keys.ts";
import type { KeyReport } from "../answers.ts";
import { formatRate, formatSpan } from "../format.ts";
import { Note, PolicyName, Propose, TimeLeft, Warning } from "../parts.tsx";
import { warningOfShadow } from "../policies.ts";
import { useSession } from "../session.ts";

export function KeyState({ report }: { report: KeyReport }) {
  const { config } = useSession();
  const { blocks, buckets, rates, plan, anchor, topUps = [], pauses = [] } = report;
  if (isBlank(report)) return <Note>Nothing is stored for exactly this key, so its buckets are full.</Note>;
  return (
    <ul class="list">
      {blocks.map((block) => {
        const kind = block.lockout ? "lockout" : "block";
        return (
          <Entry
            key={`${kind} ${block.policy} ${block.client}`}
            {...block}
            tag={block.lockout ? "Locked out" : "Blocked"}
            tone="danger"
            warning={warningOfShadow(config, block.policy)}
          >
            <Propose
              action={() => lift(report, kind, block)}
              label={`Lift the ${kind} under ${block.policy ?? "every policy"}`}
            >
              Lift
            </Propose>
          </Entry>
        );
      })}
      {pauses.map((pause) => (
        <Entry key={`pause ${pause.policy}`} {...pause} tag="Paused" tone="warning">
          <Propose action={() => lift(report, "pause", pause)} label={`Lift the pause under ${pause.policy}`}>
            Lift
          </Propose>
        </Entry>
      ))}
      {buckets.map((bucket) => (
        <Bucket key={`bucket ${bucket.policy} ${bucket.client}`} {...bucket} />
      ))}
      {plan && (
        <Entry key="plan" name={plan.name} tag="Plan" detail={before(plan)} endsAtMs={plan.endsAtMs}>
          <Propose action={() => clear(report, "plan")} label="Clear the plan">
            Clear
          </Propose>
        </Entry>
      )}
      {anchor && (
        <Entry
          key="anchor"
          name={anchor.from}
          tag="Anchor"
          detail={before(anchor)}
          endsAtMs={anchor.endsAtMs}
        >
          <Propose action={() => clear(report, "anchor")} label="Clear the anchor">
            Clear
          </Propose>
        </Entry>
      )}
      {rates.map((own) => (
        <Entry key={`rate ${own.policy}`} {...own} tag="Own rate" detail={formatRate(own.rate)}>
          <Propose action={() => clearRate(report, own.policy)} label={`Clear the rate under ${own.policy}`}>
            Clear
          </Propose>
        </Entry>
      ))}
      {topUps.map((topUp, at) => (
        <Entry
          key={`top-up ${at}`}
          {...topUp}
          tag="Top-up"
          detail={`${formatCount(topUp.permits)} permits`}
        />
      ))}
    </ul>
  );
}

const before = ({ after }: { after?: string }) => after && `in place of ${after}`;
const forClient = (client?: string) => (client ? `, client ${client}` : "");

interface EntryProps {
  policy?: string | null;
  client?: string;
  /** What is shown where there is no policy. */
  name?: string;
  tag: string;
  tone?: "danger" | "warning";
  detail?: string;
  warning?: string;
  endsAtMs: number | null;
  children?: Child;
}

/** Something that lasts for a time. */
function Entry({
  policy,
  client,
  name = "Every policy",
  tag,
  tone,
  detail,
  warning,
  endsAtMs,
  children,
}: EntryProps) {
  return (
    <li>
      <div class="grows">
        {policy ? <PolicyName name={policy} /> : <b>{name}</b>}
        {forClient(client)}
        <span class={`tag beside ${tone ?? ""}`}>{tag}</span>
        <Note>
          {detail && `${detail}, `}
          <TimeLeft endsAtMs={endsAtMs} />
        </Note>
        <Warning text={warning} />
      </div>
      {children}
    </li>
  );
}

function Bucket({
  policy,
  client,
  rate,
  plan,
  limit,
  used,
  remaining,
  leased,
  resetMs,
}: KeyReport["buckets"][number]) {
  const hasSlots = rate.algorithm === "concurrency";
  const usage = hasSlots
    ? `${formatCount(used)} of ${formatCount(limit)} slots in use`
    : `${formatCount(used)} used, ${formatCount(remaining)} left${leased ? `, ${formatCount(leased)} leased` : ""}`;
  return (
    <li>
      <div class="grows">
        <div class="pair wraps">
          <p>
            <PolicyName name={policy} />
            {forClient(client)}
          </p>
          <span>{usage}</span>
        </div>
        <progress
          class={remaining === 0 ? "refused" : "allowed"}
          value={used}
          max={used + remaining}
          aria-hidden="true"
        />
        <Note>
          {formatRate(rate)}
          {plan && `, on the plan ${plan}`}.{!hasSlots && ` Full in ${formatSpan(resetMs)}.`}
        </Note>
      </div>
    </li>
  );
}
