import { Runtime } from "../../harness/runtime.ts";
import { Random } from "../../sim/random.ts";
import { type Client, Stage } from "../../sim/stage/stage.ts";
import { DEFAULT_STAGING } from "../../sim/stage/staging.ts";
import { systemClock } from "../../src/clock.ts";
import { shipped, workerOf } from "../contenders.ts";
import { exactCpuMsOf } from "../machine.ts";
import { Sender } from "../storms/sender.ts";
import { wrapped } from "../wrappers.ts";
import { type Day, titleOf } from "./days.ts";

export const REQUESTS_PER_SECOND = 1000;
/** Each then sends 6 requests a second, where the shipped file allows 10. */
const VISITORS = 167;
/** A workerd that falls behind, as it does while it is cold, is left to catch up. */
const MOST_UNDER_WAY = 16;
/** Any sooner, most of the difference would be the time that V8 takes to optimise more code. */
const WARM_UP_MS = 20_000;
const MEASURING_MS = 8000;

/** For each request. */
interface Cost {
  cpuMs: number;
  calls: number;
}
export type Round = Record<"on" | "off", Cost>;

/**
 * Starts one workerd with overload control on and one with it off, and sends both the same requests at the same moments,
 * so that a slow spell of the machine falls on both alike.
 */
export async function runRound(day: Day, originUrl: string, round: number): Promise<Round> {
  // Whichever is sent its requests first has the better of the machine, so they take turns at that.
  const order = round % 2 === 0 ? [true, false] : [false, true];
  const runtimes = new Map<boolean, Runtime>();
  try {
    for (const isOn of order) runtimes.set(isOn, await startWeir(day, originUrl, isOn));
    const costs = await Promise.all([...runtimes].map(([isOn, runtime]) => costOf(day, runtime, isOn)));
    return { on: costs[order.indexOf(true)] as Cost, off: costs[order.indexOf(false)] as Cost };
  } finally {
    for (const runtime of runtimes.values()) await runtime.stop();
  }
}

async function startWeir({ hasRules }: Day, originUrl: string, overload: boolean): Promise<Runtime> {
  const contender = shipped(originUrl, ({ SETTINGS }) => ({
    SETTINGS: { ...SETTINGS, overload },
    ...(!hasRules && { RULES: [] }),
  }));
  return Runtime.startWithoutDisk(
    await workerOf("weir", contender, wrapped(contender, { isCounting: true })),
  );
}

async function costOf(day: Day, runtime: Runtime, isOn: boolean): Promise<Cost> {
  const sender = new Sender(() => runtime.url);
  const stage = new Stage(systemClock, new Random(1), DEFAULT_STAGING, sender.send);
  const visitors = Array.from({ length: VISITORS }, () => stage.newClient());
  const answers: ReturnType<Day["ask"]>[] = [];
  const sendFor = async (durationMs: number) => {
    const [startMs, first] = [Date.now(), answers.length];
    for (let sent = 0; sent < (REQUESTS_PER_SECOND * durationMs) / 1000; sent++) {
      await stage.until(startMs + (sent * 1000) / REQUESTS_PER_SECOND);
      await answers.at(-MOST_UNDER_WAY);
      answers.push(day.ask(stage, visitors[(first + sent) % VISITORS] as Client, first + sent));
    }
  };
  const takeCounts = async () =>
    (await (await fetch(`${runtime.url}/counts`)).json()) as { requests: number; calls: number };
  try {
    await sendFor(WARM_UP_MS);
    await takeCounts();
    const cpuBeforeMs = exactCpuMsOf(runtime.pid);
    await sendFor(MEASURING_MS);
    const cpuMs = exactCpuMsOf(runtime.pid) - cpuBeforeMs;
    const { requests, calls } = await takeCounts();

    const answered = await Promise.all(answers);
    const odd = answered.find(({ status }) => status !== 200);
    if (odd)
      throw new Error(
        `${titleOf(day)}: a request met ${[...sender.failures.keys()][0] ?? `status ${odd.status}`}`,
      );
    if (answered.some(({ setCookie }) => setCookie) !== isOn)
      throw new Error(
        `${titleOf(day)}: passes should be handed out only with overload control, and were not`,
      );
    return { cpuMs: cpuMs / requests, calls: calls / requests };
  } finally {
    sender.close();
  }
}
