import { type OriginView, originViewsOf } from "../../monitor/origin-views.ts";
import { formatLoad, formatRanks, formatTurningAway } from "../../monitor/overload-wording.ts";
import { sumOfRanks } from "../../monitor/tally.ts";
import { formatCount, formatOrigin } from "../../wording.ts";
import type { Bar } from "./chart/bars.ts";
import { formatSpan, formatTime } from "./format.ts";
import { nowMs } from "./live.ts";
import { Banner, dot } from "./parts.tsx";
import { recent } from "./session.ts";

export function FullOrigin({ name, overload, alerts }: OriginView) {
  if (!overload) return null;
  const { fullSinceMs, turningAway } = overload;
  if (fullSinceMs === null && !turningAway) {
    const alert = alerts.find(({ condition }) => condition === "overloaded");
    return alert ? (
      <Banner title={`The ${formatOrigin(name)} seems to have room again.`}>
        {formatTurningAway(overload)} The trouble began at {formatTime(alert.sinceMs)}.
      </Banner>
    ) : null;
  }
  // In shadow mode nothing keeps the origin up, so the regulars suffer too.
  const hurtsRegulars = overload.shadow || turningAway === "regular" || turningAway === "first";
  return (
    <Banner
      tone={hurtsRegulars ? "danger" : "warning"}
      title={`The ${formatOrigin(name)} is ${fullSinceMs === null ? "nearly full" : "full"}.`}
    >
      {formatTurningAway(overload)}
      <small>
        {fullSinceMs !== null &&
          `It has been full for ${formatSpan(nowMs.value - fullSinceMs)}, since ${formatTime(fullSinceMs)}. `}
        {formatLoad(overload)}
      </small>
    </Banner>
  );
}

/** The one line that overload control gets on a calm day. */
export function OriginLoad({ name }: { name?: string }) {
  const stats = recent();
  const { overload, origin } = (stats && originViewsOf(stats).find((view) => view.name === name)) ?? {};
  // A Weir that only answers checks has no origin to keep up.
  if (stats?.overload === null && !name && origin?.requests)
    return <small>With SETTINGS.overload = true, Weir sends a full origin only what it can bear.</small>;
  if (!overload) return null;
  const isFull = overload.fullSinceMs !== null;
  return (
    <small {...dot(isFull ? "refused" : "well")}>
      {isFull ? "Full" : "Not full"}. {formatLoad(overload)}
      {overload.shadow && " Overload control is in shadow mode."}
    </small>
  );
}

const KINDS = [
  ["turnedAway", "Of the refused, turned away", "turnedAway"],
  ["wouldTurnAway", "Would be turned away", "wouldRefuse"],
] as const;

/** Goes under the chart's legend. `whole` decides which lines there are, so that none comes and goes with the pointer. */
export const TurnedAway = ({ bar, whole }: { bar: Bar; whole: Bar }) =>
  KINDS.filter(([field]) => sumOfRanks(whole[field]) > 0).map(([field, label, color]) => (
    <small class="ranks" {...dot(color)}>
      {label} <b>{formatCount(sumOfRanks(bar[field]))}</b>
      {formatRanks(bar[field]) && `: ${formatRanks(bar[field])}`}
    </small>
  ));
