import type { Child } from "hono/jsx";
import { endedOf } from "../../monitor/origin-counts.ts";
import { LATE_MS } from "../../monitor/protocol.ts";
import { counted, formatCount, formatLimit, formatShare } from "../../wording.ts";
import { releaseBrake } from "./actions/brake.ts";
import { causeOf, type Stats, statusOf } from "./answers.ts";
import { ChangeBanner } from "./change-banner.tsx";
import { sumOfLast } from "./chart/bars.ts";
import { formatSpan, formatTime } from "./format.ts";
import type { Live } from "./live.ts";
import { Propose, TimeLeft } from "./parts.tsx";
import { useSession } from "./session.ts";

/** An alert waits until it is sure. Somebody who is looking at the page wants to know sooner. */
const OUTAGE = { withinMs: 20_000, minErrors: 5, share: 0.5 };
const DEGRADED_WITHIN_MS = 60_000;
/** Fewer are a slip at signing in. */
const MIN_WRONG_TOKENS = 5;

/** Shows the warnings that an admin must not miss. Usually there are none. */
export function Banners({ failed, isMonitorOff }: { failed?: Live<unknown>; isMonitorOff: boolean }) {
  const { config, recent } = useSession();
  return (
    <div class="banners">
      {failed?.error && <NotLive error={failed.error} sinceMs={failed.answeredAtMs} />}
      {isMonitorOff && (
        <Banner title="The monitor is off,">
          so there are no counts, bans, brake or changes to policies. Limits are enforced as usual. To switch
          it on, keep the MONITOR binding and leave SETTINGS.monitor true.
        </Banner>
      )}
      {recent && <Outage stats={recent} />}
      {recent && <Degraded stats={recent} />}
      {recent && <Refusals stats={recent} />}
      {recent && <WrongTokens stats={recent} />}
      {recent && <NoAddress stats={recent} />}
      {config.changes.map((change) => (
        <ChangeBanner key={change.policy} change={change} />
      ))}
      {recent?.brake && (
        <Banner
          tone="danger"
          title="The brake is on."
          action={<Propose action={() => releaseBrake}>Release the brake</Propose>}
        >
          The whole site is held to {formatLimit(recent.brake.rate)},{" "}
          <TimeLeft endsAtMs={recent.brake.endsAtMs} />.
        </Banner>
      )}
    </div>
  );
}

/** Only the title is announced to a screen reader, as the rest changes with each refresh. */
function Banner(props: { tone?: string; title: string; action?: Child; children: Child }) {
  return (
    <div class={`banner ${props.tone ?? ""}`}>
      <p>
        <strong role="alert">{props.title}</strong> {props.children}
      </p>
      {props.action}
    </div>
  );
}

function NotLive({ error, sinceMs }: { error: Error; sinceMs?: number }) {
  return (
    <Banner tone="warning" title={`Not live${sinceMs ? ` since ${formatTime(sinceMs)}` : ""}.`}>
      {statusOf(error) === 401
        ? "The token no longer works. Sign out, and sign in with the new one."
        : `Trying again, as ${causeOf(error).replace(/\.$/, "")}.`}
    </Banner>
  );
}

const alertOf = ({ alerts }: Stats, condition: Stats["alerts"][number]["condition"]) =>
  alerts.find((alert) => alert.condition === condition);

function Outage({ stats }: { stats: Stats }) {
  const alert = alertOf(stats, "originErrors");
  const { origin } = sumOfLast(stats, OUTAGE.withinMs);
  const { unreachable, timeout, "5xx": failed } = origin.responses;
  // Calls go on timing out long after the origin is back. Timeouts are news only while as many calls go late.
  const errors = unreachable + failed + Math.min(timeout, origin.late);
  if (!alert && errors < Math.max(OUTAGE.minErrors, OUTAGE.share * endedOf(origin))) return null;
  const began = alert ? `The trouble began at ${formatTime(alert.sinceMs)}.` : "";
  if (alert?.isRecovering)
    return (
      <Banner tone="warning" title="The origin seems to be back.">
        It answered the latest requests. {began}
      </Banner>
    );
  const kinds = [
    [origin.late, `had no answer after ${formatSpan(LATE_MS)}`],
    [unreachable, "could not reach it"],
    [timeout, "timed out"],
    [failed, "got a 5xx"],
  ] as const;
  const causes = kinds.filter(([count]) => count > 0).map(([count, what]) => `${formatCount(count)} ${what}`);
  return (
    <Banner tone="danger" title="The origin is failing.">
      {causes.length > 0 ? `Of the latest requests to it, ${causes.join(" and ")}. ${began}` : began}
    </Banner>
  );
}

function Degraded({ stats }: { stats: Stats }) {
  const count = sumOfLast(stats, DEGRADED_WITHIN_MS).degraded;
  return count > 0 ? (
    <Banner tone="degraded" title="Limits may not be exact.">
      In about the last minute, {formatCount(count)} {count === 1 ? "request was" : "requests were"} decided
      without the key's Durable Object. The Worker's log has the cause, under "degraded".
    </Banner>
  ) : null;
}

function Refusals({ stats }: { stats: Stats }) {
  const alert = alertOf(stats, "refused");
  return alert ? (
    <Banner
      tone="warning"
      title={alert.isRecovering ? "Refusals seem to be back to normal." : "Many requests are refused."}
    >
      The trouble began at {formatTime(alert.sinceMs)}, with {formatShare(alert.share, 1)} of requests
      refused. The top lists show whether that is a few clients, or a limit that is too tight for everybody.
    </Banner>
  ) : null;
}

function WrongTokens({ stats: { wrongTokens } }: { stats: Stats }) {
  return wrongTokens >= MIN_WRONG_TOKENS ? (
    <Banner tone="warning" title="Wrong tokens were tried.">
      Weir refused {counted(wrongTokens, "request")} with one lately. Either a program has an old token, or
      somebody is guessing. The Worker's log has addresses, under "wrong-token".
    </Banner>
  ) : null;
}

function NoAddress({ stats: { topAddresses } }: { stats: Stats }) {
  const count = topAddresses.find(({ address }) => address === "unknown")?.count;
  return count ? (
    <Banner tone="warning" title="Some requests have no address.">
      {formatCount(count)} came without CF-Connecting-IP, so they share the one key ip:unknown, and no ban or
      list applies to them. Check that the zone's transform "Remove visitor IP headers" is off, and that
      Workers which call Weir pass that header on.
    </Banner>
  ) : null;
}
