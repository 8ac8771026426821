import type { Cost } from "../stage/origin.ts";
import type { Client, Stage, StageRequest } from "../stage/stage.ts";
import { DEFAULT_STAGING } from "../stage/staging.ts";
import type { Storm } from "../stage/storms.ts";
import type { Variant } from "./run.ts";
import type { OriginOutage } from "./site.ts";

/* What else befalls a real site, beside the benchmark's storms. */

type Mishap = [storm: Storm, variant?: Variant];

const API_CALM_LOAD = 0.3;

/** The origin is wholly out for a while, on an ordinary day with a newcomer every half second. */
export function outage(kind: OriginOutage, durationMs: number): Mishap {
  const cast = (stage: Stage) =>
    stage.arrivals(0.05, () => stage.ask(stage.newClient()), stage.timetable.run);
  return [
    { title: `the origin ${kind} for ${durationMs / 1000} s`, cast },
    {
      staging: { stormMs: durationMs, aftermathMs: 12_000, filePaths: [] },
      befall: (site, time) => time.after(DEFAULT_STAGING.calmMs, () => site.failOrigin(kind, durationMs)),
    },
  ];
}

/** An API's forty clients keep no cookie, and heed no `Retry-After`. No browser comes before the aftermath. */
export function api(load: number, variant: Variant): Mishap {
  function cast(stage: Stage) {
    const { random, timetable } = stage;
    const addresses = Array.from({ length: 40 }, () => stage.newClient().address);
    const call = () =>
      stage.ask(
        { address: random.pick(addresses), cookie: undefined },
        { path: `/api/v1/${random.pick(["users", "orders"])}/${random.upTo(999)}`, isPage: false },
      );
    stage.arrivals(API_CALM_LOAD, call, timetable.run);
    stage.arrivals(load - API_CALM_LOAD, call);
  }
  return [{ title: `an API at ${load} times its capacity`, cast, regularLoad: 0 }, variant];
}

/** Adds to the cast of a storm. */
export const joinedBy = (storm: Storm, cast: (stage: Stage) => void): Storm => ({
  ...storm,
  cast(stage) {
    storm.cast?.(stage);
    cast(stage);
  },
});

/** Strangers send this request at this load, all through the run. */
export const strangers = (load: number, request: Partial<StageRequest>) => (stage: Stage) =>
  stage.arrivals(load, () => stage.ask(stage.newClient(), request), stage.timetable.run);

/** Gives the paths that start in this way a cost of their own. */
export const costing = (start: string, cost: Cost): Variant => ({
  origin: { costOf: (path) => (path.startsWith(start) ? cost : undefined) },
});

/** One visitor at this address does something every so often, all through the run. */
export const habit =
  (address: string, everyMs: number, act: (stage: Stage, client: Client) => Promise<unknown>) =>
  async (stage: Stage) => {
    const client = { address, cookie: undefined };
    const { fromMs, untilMs } = stage.timetable.run;
    for (let atMs = fromMs + everyMs * stage.random.next(); atMs < untilMs; atMs += everyMs) {
      await stage.until(atMs);
      await act(stage, client);
    }
  };

/** A crawler is there for the storm's first 20 s, and comes back for its last 30 s. */
export function twoStorms(gapMs: number): Mishap {
  function cast(stage: Stage) {
    const { fromMs, untilMs } = stage.timetable.storm;
    const crawl = () => stage.ask(stage.newClient());
    stage.arrivals(2, crawl, { fromMs, untilMs: fromMs + 20_000 });
    stage.arrivals(2, crawl, { fromMs: untilMs - 30_000, untilMs });
  }
  const staging = { stormMs: 50_000 + gapMs, settlingMs: 30_000 + gapMs, filePaths: [] };
  return [{ title: "a crawler that comes back", cast }, { staging }];
}

/** Clients that have each read a page in the calm, and then ask at this load each. */
export function brokenClients(count: number, load: number): Storm {
  function cast(stage: Stage) {
    for (const client of Array.from({ length: count }, () => stage.newClient())) {
      const { fromMs, untilMs } = stage.timetable.calm;
      void stage.until(stage.random.integer(fromMs + 1000, untilMs)).then(() => stage.ask(client));
      stage.arrivals(load, () => stage.ask(client));
    }
  }
  return { title: `${count} broken clients`, cast };
}

/** Each of many clients holds one request open for up to 30 s, again and again. They join over the first `joinMs`. */
export const polls =
  (count: number, joinMs = 30_000) =>
  (stage: Stage) =>
    Array.from({ length: count }, async () => {
      const { clock, random, timetable } = stage;
      const client = stage.newClient();
      await stage.until(clock.now() + joinMs * random.next());
      while (clock.now() < timetable.run.untilMs) {
        const path = `/poll/${Math.min(30_000, random.integer(100, 60_000))}`;
        const { retryAfterSeconds } = await stage.ask(client, { path, isPage: false });
        if (retryAfterSeconds) await stage.until(clock.now() + 1000 * retryAfterSeconds);
      }
    });

export const pollCostOf = (path: string): Cost | undefined =>
  path.startsWith("/poll/") ? { waitMs: Number(path.slice("/poll/".length)), status: 200 } : undefined;
