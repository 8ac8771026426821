import { Random } from "../random.ts";
import { capacityOf, DEFAULT_ORIGIN, ModelOrigin, type OriginOptions } from "../stage/origin.ts";
import { play } from "../stage/play.ts";
import type { Score } from "../stage/score.ts";
import type { StageRequest } from "../stage/stage.ts";
import { DEFAULT_STAGING, type Staging } from "../stage/staging.ts";
import type { Storm } from "../stage/storms.ts";
import { timetableOf } from "../stage/timetable.ts";
import { Time } from "../world/time.ts";
import { START_MS } from "../world/world.ts";
import { Site, type SiteOptions } from "./site.ts";

/** How a site differs from that of the benchmark. */
export interface Variant extends Partial<SiteOptions> {
  origin?: Partial<OriginOptions>;
  staging?: Partial<Staging>;
  /** Sets up whatever is to befall the site. */
  befall?(site: Site, time: Time, origin: ModelOrigin): void;
}

/** One request and its answer. Times here are counted from the storm's beginning. */
export interface Exchange extends StageRequest {
  atMs: number;
  /** A request that was never answered has no status, and took for ever. */
  status?: number;
  tookMs: number;
  isBusy: boolean;
}

/** The state of the site, once a second. */
export interface Moment {
  atMs: number;
  status: Site["status"];
  pagesAtOrigin: number;
}

export interface Outcome extends Score {
  exchanges: Exchange[];
  moments: Moment[];
  shadowed: number;
  /** The requests that Weir turned away, as against those that the origin shed. */
  busy: number;
  monitorCalls: number;
}

/**
 * The benchmark's times suit pages of 100 ms, at 40 a second. On a slower or smaller site a good page may take longer,
 * people read for longer, and the same evidence takes longer to gather.
 */
export function stagingFor(origin: OriginOptions): Omit<Staging, "pagePath" | "filePaths"> {
  const capacityPerSecond = capacityOf(origin);
  const extraMs = Math.max(0, 3 * (origin.pageMs - 100)) + Math.max(0, 4000 / capacityPerSecond - 100);
  const goodMs = 1000 + extraMs;
  return {
    capacityPerSecond,
    goodMs,
    slowedGoodMs: 2.5 * goodMs,
    readingMs: 2 * goodMs + Math.max(0, 20_000 / capacityPerSecond - 500),
    calmMs: 16_000 + 4 * extraMs,
    settlingMs: 10_000 + 5 * extraMs,
    stormMs: 36_000 + 18 * extraMs,
    recoveryMs: 8000 + 4 * extraMs,
    aftermathMs: 4000 + 2 * extraMs,
    promptMs: 15_000 + 7 * extraMs,
  };
}

/** Plays one storm before one site, in virtual time. A seed repeats it exactly. */
export async function runStorm(storm: Storm, variant: Variant = {}, seed = 1): Promise<Outcome> {
  const [time, random] = [new Time(START_MS), new Random(seed)];
  const options = { ...DEFAULT_ORIGIN, ...variant.origin, ...storm.origin };
  const origin = new ModelOrigin(time, random, options);
  const site = new Site(time, random, (path) => origin.serve(path), { isolates: 8, ...variant });
  const staging = { ...stagingFor(options), ...variant.staging };
  const {
    storm: { fromMs },
    run,
  } = timetableOf({ ...DEFAULT_STAGING, ...staging }, START_MS);
  const [exchanges, moments]: [Exchange[], Moment[]] = [[], []];
  const send: Site["send"] = async (request) => {
    const exchange: Exchange = { ...request, atMs: time.now() - fromMs, tookMs: Infinity, isBusy: false };
    exchanges.push(exchange);
    const answer = await site.send(request);
    exchange.status = answer.status;
    exchange.tookMs = time.now() - fromMs - exchange.atMs;
    exchange.isBusy = Boolean(answer.retryAfterSeconds);
    return answer;
  };
  for (let afterMs = 0; START_MS + afterMs < run.untilMs; afterMs += 1000)
    time.after(afterMs, () =>
      moments.push({ atMs: time.now() - fromMs, status: site.status, pagesAtOrigin: origin.pages }),
    );
  variant.befall?.(site, time, origin);
  const score = play(storm, { clock: time, random, send, origin, staging }).finally(() => site.shutDown());
  await time.run();
  const { monitorCalls, shadowed } = site;
  const busy = exchanges.filter(({ isBusy }) => isBusy).length;
  return { ...(await score), exchanges, moments, busy, shadowed, monitorCalls };
}
