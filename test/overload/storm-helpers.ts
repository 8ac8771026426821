import type { Storm } from "../../sim/stage/storms.ts";
import type { Exchange, Variant } from "../../sim/storms/run.ts";
import { quantileOf } from "../../src/overload/controller/recent.ts";

/** This fills the origin as surely as the benchmark's crawler, and is quicker to play. */
export const LIGHT_CRAWLER: Storm = {
  title: "a crawler at twice the capacity",
  cast: (stage) => stage.arrivals(2, () => stage.ask(stage.newClient())),
};

export const SHORT = { staging: { stormMs: 24_000, filePaths: [] } } satisfies Variant;

export const between = (exchanges: Exchange[], fromMs: number, untilMs = Infinity) =>
  exchanges.filter(({ atMs }) => atMs >= fromMs && atMs < untilMs);

export const servedOf = (exchanges: Exchange[]) => exchanges.filter(({ status }) => status === 200);

/** It is `NaN` if there were no requests, so that no assertion holds of nothing. */
export const busyShareOf = (exchanges: Exchange[]) =>
  exchanges.filter(({ isBusy }) => isBusy).length / exchanges.length;

export const latencyOf = (exchanges: Exchange[], share: number) =>
  quantileOf(
    exchanges.map(({ tookMs }) => tookMs),
    share,
  );
