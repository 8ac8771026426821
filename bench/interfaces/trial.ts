import { median } from "../figures.ts";
import { exactCpuMsOf } from "../machine.ts";

const WARM_UP_MS = 600;
const ROUND_MS = 200;
const ROUNDS = 5;

/** One use of an interface. `use` throws if the answer is wrong. It gives its own time if only a part of it counts. */
export interface Sample {
  label: string;
  use(): Promise<number | undefined> | Promise<void>;
}

/** One row of the report. The floor does the least that anything could with the large input. */
export interface Trial {
  name: string;
  small: Sample;
  large: Sample;
  floor?: Sample;
  /** Its work is done outside workerd, whose CPU time would say nothing. */
  isOutside?: boolean;
}

/** The medians for one use. The CPU time is workerd's. */
export interface Timing {
  label: string;
  ms: number;
  cpuMs: number;
}

/** Times small, large and floor. They take turns, so that a slow spell of the machine falls on all alike. */
export async function time({ small, large, floor }: Trial, workerdPid: number): Promise<Timing[]> {
  const samples = [small, large, ...(floor ? [floor] : [])].map((sample) => ({
    ...sample,
    timesMs: [] as number[],
    cpuTimesMs: [] as number[],
  }));
  for (const sample of samples) await repeat(sample, WARM_UP_MS);
  for (let round = 0; round < ROUNDS; round++) {
    for (const sample of samples) {
      const cpuBeforeMs = exactCpuMsOf(workerdPid);
      const timesMs = await repeat(sample, ROUND_MS);
      sample.cpuTimesMs.push((exactCpuMsOf(workerdPid) - cpuBeforeMs) / timesMs.length);
      sample.timesMs.push(...timesMs);
    }
  }
  return samples.map(({ label, timesMs, cpuTimesMs }) => ({
    label,
    ms: median(timesMs),
    cpuMs: median(cpuTimesMs),
  }));
}

async function repeat({ use }: Sample, forMs: number): Promise<number[]> {
  const timesMs: number[] = [];
  const endMs = performance.now() + forMs;
  for (let startMs = performance.now(); startMs < endMs; startMs = performance.now())
    timesMs.push((await use()) ?? performance.now() - startMs);
  return timesMs;
}
