import type { UsageWindow } from "../../../operations/usage.ts";
import { formatCount } from "../../../wording.ts";

/* How windows of usage are worded and charted. Their times are in the policy's zone, where a month begins on its first day. */

const MAX_BARS = 24;
const DAY = { day: "numeric", month: "short" } as const;
const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
/** A day on which the clocks go forward is this short. */
const SHORTEST_DAY_MS = 23 * 60 * 60 * 1000;
const SHORTEST_YEAR_MS = 364 * 24 * 60 * 60 * 1000;

type Span = Pick<UsageWindow, "startsAtMs" | "endsAtMs">;
export type WindowBar = Span & Pick<UsageWindow, "used" | "fromTopUps" | "overage">;

const format = (atMs: number, timeZone: string, parts: Intl.DateTimeFormatOptions) =>
  new Date(atMs).toLocaleString("en", { ...parts, timeZone });

/** A day, with its time unless that is midnight. */
export function formatDate(atMs: number, timeZone: string): string {
  const [day, time] = [format(atMs, timeZone, { ...DAY, year: "numeric" }), format(atMs, timeZone, TIME)];
  return time === "00:00" ? day : `${day} ${time}`;
}

export const formatDates = ({ startsAtMs, endsAtMs }: Span, timeZone: string) =>
  `${formatDate(startsAtMs, timeZone)} to ${formatDate(endsAtMs, timeZone)}`;

/** A start in few enough letters for an axis, among windows that are as long as `like`. */
export function formatStart(startsAtMs: number, like: Span, timeZone: string): string {
  const lengthMs = like.endsAtMs - like.startsAtMs;
  if (lengthMs < SHORTEST_DAY_MS) return format(startsAtMs, timeZone, TIME);
  return format(startsAtMs, timeZone, lengthMs < SHORTEST_YEAR_MS ? DAY : { year: "numeric" });
}

/** Words for what the limit did not cover. */
export const excessOf = ({ fromTopUps, overage }: WindowBar) => [
  ...(fromTopUps > 0 ? [`${formatCount(fromTopUps)} from top-ups`] : []),
  ...(overage > 0 ? [`${formatCount(overage)} overage`] : []),
];

/** The latest windows, oldest first. Weir keeps none in which nothing was used, so an empty bar stands for each idle stretch. */
export function toWindowBars(newestFirst: WindowBar[]): WindowBar[] {
  const bars = newestFirst.slice(0, MAX_BARS).flatMap((window, at) => {
    const idle = { startsAtMs: newestFirst[at + 1]?.endsAtMs ?? Infinity, endsAtMs: window.startsAtMs };
    return idle.startsAtMs < idle.endsAtMs
      ? [window, { ...idle, used: 0, fromTopUps: 0, overage: 0 }]
      : window;
  });
  return bars.slice(0, MAX_BARS).reverse();
}
