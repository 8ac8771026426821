import { setTimeout as sleep } from "node:timers/promises";
import { startOrigin } from "../harness/origin.ts";
import { Runtime, type WorkerSpec, weir } from "../harness/runtime.ts";
import { format, table, withSpread } from "./figures.ts";
import { exactCpuMsOf } from "./machine.ts";

const FILE_BYTES = 10_000_000;
/** The first is the recipe's, at which calls take most of the CPU. At the second, moving the bytes does. */
const BYTES_PER_SECOND = [1_000_000, 10_000_000];
/** The JavaScript engine takes about this many downloads to settle. Their rate is so high that none waits. */
const WARM_UP = { downloads: 10, bytesPerSecond: 1_000_000_000 };
/** An object writes its exact state within 0.8 s of going quiet, and that belongs to the download before it. */
const SETTLE_MS = 1000;

/** workerd's CPU time for one download. */
interface Round {
  bytesPerSecond: number;
  pacedMs: number;
  unpacedMs: number;
}

/** Compares the CPU time of a paced download with an unpaced one's. A round takes about 15 s. */
export async function measurePaced(options: {
  rounds: number;
}): Promise<{ section: string; isMet: boolean }> {
  const file = Buffer.alloc(FILE_BYTES, "weir");
  const origin = await startOrigin((_request, response) => response.end(file));
  const rates = [...BYTES_PER_SECOND, WARM_UP.bytesPerSecond];
  try {
    const worker = await weir({
      ORIGIN: origin.url,
      POLICIES: Object.fromEntries(rates.map((limit) => [`at-${limit}`, { limit, period: "1s" }])),
      RULES: rates.map((limit) => ({ path: `/${limit}`, policy: `at-${limit}`, cost: "response-bytes" })),
      // On a busy machine a late answer would be decided in the Worker, which costs less than the object does.
      SETTINGS: { timeout: "30s" },
    });
    return reportOn(await runRounds(worker, options.rounds));
  } finally {
    await origin.stop();
  }
}

async function runRounds(worker: WorkerSpec, count: number): Promise<Round[]> {
  const runtime = await Runtime.start(worker);
  try {
    for (let download = 0; download < WARM_UP.downloads; download++)
      await fetchFile(runtime, `/${WARM_UP.bytesPerSecond}`);
    await sleep(SETTLE_MS);
    const rounds: Round[] = [];
    for (let round = 1; round <= count; round++) {
      console.error(`paced downloads: round ${round} of ${count}`);
      for (const bytesPerSecond of BYTES_PER_SECOND) {
        rounds.push({
          bytesPerSecond,
          pacedMs: await cpuMsForDownload(runtime, `/${bytesPerSecond}`),
          unpacedMs: await cpuMsForDownload(runtime, "/unpaced"),
        });
      }
    }
    return rounds;
  } finally {
    await runtime.stop();
  }
}

async function cpuMsForDownload(runtime: Runtime, path: string): Promise<number> {
  const beforeMs = exactCpuMsOf(runtime.pid);
  await fetchFile(runtime, path);
  await sleep(SETTLE_MS);
  return exactCpuMsOf(runtime.pid) - beforeMs;
}

async function fetchFile({ url }: Runtime, path: string): Promise<void> {
  const response = await fetch(url + path, { headers: { "CF-Connecting-IP": "192.0.2.1" } });
  const { byteLength } = await response.arrayBuffer();
  if (byteLength !== FILE_BYTES) throw new Error(`${path} gave ${response.status} and ${byteLength} bytes`);
}

function reportOn(rounds: Round[]): { section: string; isMet: boolean } {
  const rows = BYTES_PER_SECOND.map((bytesPerSecond) => {
    const own = rounds.filter((round) => round.bytesPerSecond === bytesPerSecond);
    const cellOf = (figure: keyof Round) => withSpread(own.map((round) => round[figure]));
    const work = `${format(FILE_BYTES / 1e6)} MB at ${format(bytesPerSecond / 1e6)} MB a second`;
    return [work, cellOf("pacedMs"), cellOf("unpacedMs")];
  });
  const figures = table(["Work", "CPU in ms, paced", "Unpaced"], rows);
  const note =
    "The CPU time is workerd's, so it includes the object's. Each figure is the median of the rounds, with the " +
    "lowest and the highest.";
  return { section: `## Paced downloads\n\n${figures}\n\n${note}`, isMet: true };
}
