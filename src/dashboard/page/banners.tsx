import { Fragment } from "preact";
import { useState } from "preact/hooks";
import { endedOf } from "../../monitor/origin-counts.ts";
import { type OriginView, originViewsOf } from "../../monitor/origin-views.ts";
import { LATE_MS } from "../../monitor/protocol.ts";
import { counted, formatCount, formatLimit, formatOrigin, formatShare } from "../../wording.ts";
import { Propose } from "./actions.tsx";
import { causeOf, type PolicyChange, type Stats, statusOf } from "./answers.ts";
import { sumOfLast } from "./chart/bars.ts";
import { formatChange, formatSpan, formatTime } from "./format.ts";
import { Button } from "./forms.tsx";
import { FullOrigin } from "./overload.tsx";
import { liftBrake } from "./panels/brake.tsx";
import { endChange } from "./panels/policies.tsx";
import { Banner, TimeLeft } from "./parts.tsx";
import { config, isMonitorOff, recent, sources } from "./session.ts";

/** An alert waits until it is sure. Somebody who is looking at the page wants to know sooner. */
const OUTAGE = { withinMs: 20_000, minErrors: 5, share: 0.5 };
const DEGRADED_WITHIN_MS = 60_000;
/** Fewer are a slip at signing in. */
const MIN_WRONG_TOKENS = 5;

/** Shows the warnings that an admin must not miss. Usually there are none. */
export function Banners() {
  const { error, answeredAtMs } = sources().find(({ error }) => error) ?? {};
  const stats = recent();
  const lift = <Propose text="Lift the brake" action={liftBrake} />;
  return (
    <div class="banners stack">
      {error && (
        <Banner title={`Not live${answeredAtMs ? ` since ${formatTime(answeredAtMs)}` : ""}.`}>
          {statusOf(error) === 401
            ? "The token no longer works. Sign out, and sign in with the new one."
            : `Trying again, as ${causeOf(error).replace(/\.$/, "")}.`}
        </Banner>
      )}
      {isMonitorOff() && (
        <Banner tone="" title="The monitor is off,">
          so there are no counts, bans, brake or changes to policies. Limits are enforced as usual. To switch
          it on, keep the MONITOR binding and leave SETTINGS.monitor true.
        </Banner>
      )}
      {stats &&
        originViewsOf(stats).map((view) => (
          <Fragment key={view.name}>
            <FullOrigin {...view} />
            <Outage {...view} stats={stats} />
          </Fragment>
        ))}
      {stats && <OddTraffic {...stats} />}
      {config().changes.map((change) => (
        <Change key={change.policy} {...change} />
      ))}
      {stats?.brake && (
        <Banner tone="danger" title="The brake is on." button={lift}>
          The whole site is held to {formatLimit(stats.brake.rate)}, <TimeLeft of={stats.brake} />.
        </Banner>
      )}
    </div>
  );
}

function Outage({ name, alerts, stats }: OriginView & { stats: Stats }) {
  const alert = alerts.find(({ condition }) => condition === "originErrors");
  const { origin } = sumOfLast(stats, OUTAGE.withinMs, { originName: name });
  const { unreachable, timeout, "5xx": failed } = origin.responses;
  // Calls go on timing out long after the origin is back. Timeouts are news only while as many calls go late.
  const errors = unreachable + failed + Math.min(timeout, origin.late);
  if (!alert && errors < Math.max(OUTAGE.minErrors, OUTAGE.share * endedOf(origin))) return null;
  const began = alert && `The trouble began at ${formatTime(alert.sinceMs)}.`;
  if (alert?.isRecovering)
    return (
      <Banner title={`The ${formatOrigin(name)} seems to be back.`}>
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
    <Banner tone="danger" title={`The ${formatOrigin(name)} is failing.`}>
      {causes.length > 0 && `Of the latest requests to it, ${causes.join(" and ")}.`} {began}
    </Banner>
  );
}

function OddTraffic(stats: Stats) {
  const { degraded } = sumOfLast(stats, DEGRADED_WITHIN_MS);
  const refusals = stats.alerts.find(({ condition }) => condition === "refused");
  const unknown = stats.topAddresses.find(({ address }) => address === "unknown");
  return (
    <>
      {degraded > 0 && (
        <Banner tone="degraded" title="Limits may not be exact.">
          In about the last minute, {counted(degraded, "request was", "requests were")} decided without the
          key's Durable Object. The Worker's log has the cause, under "degraded".
        </Banner>
      )}
      {refusals && (
        <Banner
          title={refusals.isRecovering ? "Refusals seem to be back to normal." : "Many requests are refused."}
        >
          The trouble began at {formatTime(refusals.sinceMs)}, with {formatShare(refusals.share, 1)} of
          requests refused. The top lists show whether that is a few visitors, or a limit that is too tight
          for everybody.
        </Banner>
      )}
      {stats.wrongTokens >= MIN_WRONG_TOKENS && (
        <Banner title="Wrong tokens were tried.">
          Weir refused {counted(stats.wrongTokens, "request")} with one lately. Either a program has an old
          token, or somebody is guessing. The Worker's log has addresses, under "wrong-token".
        </Banner>
      )}
      {unknown && (
        <Banner title="Some requests have no address.">
          {formatCount(unknown.count)} came without CF-Connecting-IP, so they share the one key ip:unknown,
          and no ban or list applies to them. Check that the zone's transform "Remove visitor IP headers" is
          off, and that Workers which call Weir pass that header on.
        </Banner>
      )}
    </>
  );
}

/** A policy that is not as wrangler.toml has it. */
function Change(change: PolicyChange) {
  const { policy, fault, endsSooner = [], toml } = change;
  const configured = config().policies.find(({ name }) => name === policy);
  const button = (
    <Propose text="End change…" label={`End the change to ${policy}`} action={() => endChange(policy)} />
  );
  if (fault || !configured)
    return (
      <Banner title={`A change to ${policy} does not apply,`} button={button}>
        as it no longer fits the configuration: {fault}.
      </Banner>
    );
  const isDeployed =
    configured.shadow === change.shadow && JSON.stringify(configured.rate) === JSON.stringify(change.rate);
  const usual = `${formatLimit(configured.rate)}${configured.shadow ? ", in shadow mode" : ""}`;
  const title = isDeployed
    ? `The configuration now says the same as the change to ${policy}:`
    : `${policy} is changed for everybody.`;
  return (
    <Banner tone="changed" title={title} button={button}>
      {isDeployed
        ? `${formatChange(change)}. You can end the change, and the policy stays as it is.`
        : [`It is ${formatChange(change)}, `, <TimeLeft of={change} />, `. It is configured as ${usual}.`]}
      {endsSooner.map((part) => (
        <p>
          The change to {part.fields.join(" and ")} ends sooner: <TimeLeft of={part} />.
        </p>
      ))}
      {toml && !isDeployed && <LineToPaste key={toml} line={toml} />}
    </Banner>
  );
}

function LineToPaste({ line }: { line: string }) {
  const [text, setText] = useState("Copy");
  // A page on plain HTTP has no clipboard. One click on the line selects it there.
  const copy = () =>
    navigator.clipboard.writeText(line).then(
      () => setText("Copied"),
      () => setText("Not copied"),
    );
  return (
    <details>
      <summary>Keep it for good</summary>
      <small>
        Put this line in place of the policy's under [vars.POLICIES] in wrangler.toml, deploy, and then end
        the change.
      </small>
      <div class="pair">
        <code class="subject line">{line}</code>
        {isSecureContext && <Button text={text} onClick={copy} />}
      </div>
    </details>
  );
}
