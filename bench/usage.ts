import { equal } from "node:assert/strict";
import { Runtime, weir } from "../harness/runtime.ts";
import type { ListUsageAnswer } from "../src/operations/public-types.ts";
import { inParallel } from "./chaos/caller.ts";
import { format, median, section, withSpread } from "./figures.ts";
import { describeMachine } from "./machine.ts";

/* Times `list-usage` through the JSON API. Each policy is named for its number of customers. */

const SIZES = [1000, 10_000] as const;
const MAX_RATIO = 11;
const ROUNDS = 3;
/** Local workerd cannot hold them all, so it starts anew after this many. Every object is then asleep, as at a month's end. */
const KEYS_PER_START = 1000;

const QUOTA = { algorithm: "fixed-window", limit: 100, period: "year", history: "400d" };
const POLICIES = Object.fromEntries(SIZES.map((size) => [size, QUOTA]));
const runtime = await Runtime.start(await weir({ POLICIES, SETTINGS: { timeout: "30s" } }));

async function signUp(size: number): Promise<void> {
  for (let first = 0; first < size; first += KEYS_PER_START) {
    await runtime.restart();
    const keyOf = (turn: number) => `org:${size}:${String(first + turn).padStart(5, "0")}`;
    await inParallel(16, KEYS_PER_START, (turn) =>
      runtime.call("check", { policy: `${size}`, key: keyOf(turn) }),
    );
    // A name that had not reached the list by the next start would wait for its key's alarm.
    const cursor = `${Date.now()}/${keyOf(KEYS_PER_START - 100).slice(0, -1)}`;
    while ((await listPage(size, cursor)).keys.length < 100);
  }
}

const listPage = (size: number, cursor: string | null) =>
  runtime.call<ListUsageAnswer>("list-usage", { policy: `${size}`, cursor });

/** The seconds that all pages take, without the starts. */
async function timeList(size: number): Promise<number> {
  let [listed, seconds, cursor] = [0, 0, null as string | null];
  do {
    if (listed % KEYS_PER_START === 0) await runtime.restart();
    const startMs = performance.now();
    const page: ListUsageAnswer = await listPage(size, cursor);
    seconds += (performance.now() - startMs) / 1000;
    [listed, cursor] = [listed + page.keys.length, page.cursor];
  } while (cursor !== null);
  equal(listed, size);
  return seconds;
}

try {
  console.log(`${describeMachine()}\n`);
  for (const size of SIZES) await signUp(size);
  const rounds: [small: number, large: number][] = [];
  for (let round = 0; round < ROUNDS; round++)
    rounds.push([await timeList(SIZES[0]), await timeList(SIZES[1])]);
  const ratios = rounds.map(([small, large]) => large / small);
  const rows = SIZES.map((size, index) => [
    format(size),
    withSpread(rounds.map((round) => round[index] ?? NaN)),
  ]);
  const verdict = `The ratio is ${withSpread(ratios)}, and the target ${MAX_RATIO} or less.`;
  console.log(section("Listing usage", ["Customers", "Seconds"], rows, verdict));
  if (!(median(ratios) <= MAX_RATIO)) process.exitCode = 1;
} finally {
  await runtime.stop();
}
