import { signal } from "@preact/signals";
import type { Client } from "../../client/client.ts";
import { type Config, statusOf } from "./answers.ts";
import { type Live, live, REFRESH_MS } from "./live.ts";

/* What every panel may need: the configuration, and the traffic of the chosen span. */

/** One bar of the chart covers `barMs`. A longer span reads more rows, which are billed, so it is read less often. */
const DEFAULT_SPAN = { duration: "15m", barMs: 10_000, barLabel: "10 s", everyMs: REFRESH_MS };
export type Span = typeof DEFAULT_SPAN;
export const SPANS: Span[] = [
  { ...DEFAULT_SPAN, duration: "5m" },
  DEFAULT_SPAN,
  { duration: "1h", barMs: 60_000, barLabel: "minute", everyMs: 15_000 },
  { duration: "6h", barMs: 300_000, barLabel: "5 min", everyMs: 30_000 },
  { duration: "24h", barMs: 900_000, barLabel: "15 min", everyMs: 60_000 },
];

export const chosenSpan = signal(DEFAULT_SPAN);
export const configAtSignIn = signal<Config>();

const readConfig = (weir: Client) => weir.getConfig();
const readStats = async (weir: Client, span: Span) => ({
  ...(await weir.stats({ duration: span.duration })),
  span,
});
const liveConfig = live(() => true, readConfig);

// The bans, the brake and the banners cannot wait for a long span, so they come from a short one.
export const isLong = () => chosenSpan.value.everyMs > REFRESH_MS;
const short = live(() => (isLong() ? DEFAULT_SPAN : chosenSpan.value), readStats);
const long = live(
  () => (isLong() ? chosenSpan.value : undefined),
  readStats,
  () => chosenSpan.value.everyMs,
);

export const config = () => liveConfig().answer ?? (configAtSignIn.value as Config);
export const isReadOnly = () => config().role === "read";
export const isMonitorOff = () => statusOf(short().error) === 409;
export const liveTraffic = () => (isLong() ? long() : short());

/** The last few minutes, with the bans and the brake. It is absent at first, and while the monitor is off. */
export const recent = () => (isMonitorOff() ? undefined : short().answer);
/** The chosen span, or the last that there was until that has been read. */
export const traffic = () => (isMonitorOff() ? undefined : (liveTraffic().answer ?? recent()));
/** The reads on which the page as a whole depends. */
export const sources = (): Live<unknown>[] => [
  ...(isMonitorOff() ? [] : [short(), liveTraffic()]),
  liveConfig(),
];

/** A configured policy as it is now, with any change to it. A policy that callers state themselves has none. */
export function policyInForce(name: string) {
  const policy = config().policies.find((one) => one.name === name);
  const change = config().changes.find((one) => one.policy === name);
  if (!policy || !change?.rate) return policy;
  return { ...policy, rate: change.rate, plans: change.plans, shadow: change.shadow ?? policy.shadow };
}

export const policyNames = () => config().policies.map(({ name }) => name);
export const policiesWithHistory = () =>
  config().policies.flatMap(({ name, history }) => (history ? name : []));
/** The zone on whose clocks a policy's windows begin. */
export const zoneOf = (name: string) => policyInForce(name)?.rate.timeZone ?? "UTC";
export const isShadow = (name: string) => policyInForce(name)?.shadow ?? false;
/** A policy's name in a list of choices, where no tag can be shown. */
export const labelOf = (name: string) => (isShadow(name) ? `${name} (shadow)` : name);
