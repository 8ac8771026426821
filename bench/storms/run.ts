import { monitorEventLoopDelay } from "node:perf_hooks";
import { Random } from "../../sim/random.ts";
import { play } from "../../sim/stage/play.ts";
import type { Score } from "../../sim/stage/score.ts";
import { SLOW_NOT_FULL, STORMS, type Storm } from "../../sim/stage/storms.ts";
import { systemClock } from "../../src/clock.ts";
import type { Contender } from "./contenders.ts";
import { Sender } from "./sender.ts";
import type { StartSite } from "./sites.ts";

export const ALL_STORMS = { ...STORMS, "no-queue": SLOW_NOT_FULL };
export type StormName = keyof typeof ALL_STORMS;

export interface Run {
  storm: StormName;
  contender: Contender;
  seed: number;
}

export interface Outcome extends Run {
  score: Score;
  capacityPerSecond: number;
  failures: Map<string, number>;
  /** How late this process's timers were, at the worst. The cast and the model origin run on them. */
  lagMs: number;
  /** Files cost the model origin nothing, so this shows a stall of the contender or of the machine. */
  slowestFileMs: number;
}

/** Plays one storm in real time, with a new site and a new contender before it. */
export async function playOverHttp(run: Run, startSite: StartSite): Promise<Outcome> {
  const storm: Storm = ALL_STORMS[run.storm];
  const seeds = new Random(run.seed);
  const newRandom = () => new Random(seeds.integer(1, 2 ** 30));
  const site = await startSite(storm, newRandom());
  try {
    const { urls, stop } = await run.contender.start(site);
    const routing = newRandom();
    const sender = new Sender(() => routing.pick(urls), site.cookie);
    const lag = monitorEventLoopDelay();
    lag.enable();
    try {
      const { origin, staging } = site;
      const setting = { clock: systemClock, random: newRandom(), send: sender.send, origin, staging };
      const score = await play(storm, setting);
      const { capacityPerSecond } = staging;
      const { failures, slowestFileMs } = sender;
      return { ...run, score, capacityPerSecond, failures, slowestFileMs, lagMs: lag.max / 1e6 };
    } finally {
      lag.disable();
      sender.close();
      await stop();
    }
  } finally {
    await site.stop();
  }
}
