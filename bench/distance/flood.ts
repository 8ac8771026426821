import { LABELS, OVERDRAFT, TERM_MS } from "./contenders.ts";
import { pulse } from "./pulse.ts";
import { type Ask, atMost, exactly, type Workload } from "./workload.ts";

const LIMIT = 600;
/** So long that no permit comes back during a run. */
const PERIOD_MS = 366 * 24 * 60 * 60 * 1000;
const EACH_PER_SECOND = 40;

/** These stop while the key has room, so the limit is reached only if what they hold goes back. */
const LEAVERS = [0, 1, 2];
const LEAVING_MS = 1500;
/** These go on for long enough after the leavers' terms to use all that came back. */
const STAYERS = [3, 4, 5];
const STAYING_MS = 2 * TERM_MS;
/** These first hear of the key when it is spent, which is when an overdraft admits too much. */
const LATECOMERS = [6, 7];
const LATE_REQUESTS = 2 * OVERDRAFT;

const ISOLATES = LEAVERS.length + STAYERS.length + LATECOMERS.length;

async function drive(ask: Ask): Promise<void> {
  const keepAsking = (isolate: number, durationMs: number) =>
    pulse({ perSecond: EACH_PER_SECOND, durationMs }, () => ask(0, isolate));
  await Promise.all([
    ...LEAVERS.map((isolate) => keepAsking(isolate, LEAVING_MS)),
    ...STAYERS.map((isolate) => keepAsking(isolate, STAYING_MS)),
  ]);
  await Promise.all(
    LATECOMERS.flatMap((isolate) => Array.from({ length: LATE_REQUESTS }, () => ask(0, isolate))),
  );
}

export const flood: Workload = {
  name: "flood",
  title: "a flood",
  method:
    `One key gets ${EACH_PER_SECOND} requests a second from each of ${LEAVERS.length + STAYERS.length} isolates. ` +
    `${LEAVERS.length} stop after ${LEAVING_MS / 1000} s, while it has room, and ${STAYERS.length} go on until ` +
    `${STAYING_MS / 1000} s. Then ${LATECOMERS.length} that have never seen the key get ${LATE_REQUESTS} at once. ` +
    "Afterwards the key's limit is raised, and what remains shows what it was charged.",
  allowance: { limit: LIMIT, periodMs: PERIOD_MS },
  isolates: ISOLATES,
  staggerMs: 5000,
  isOverLimit: true,
  drive,
  results: ({ plain, lease, both }) => [
    { figure: `${LABELS.plain}: grants beyond the limit`, value: plain.excess, target: exactly(0) },
    // Nothing refills, so a count that ends at the limit was never over it.
    { figure: `${LABELS.lease}: grants beyond the limit`, value: lease.excess, target: exactly(0) },
    { figure: `${LABELS.lease}: grants less permits charged`, value: lease.uncounted, target: exactly(0) },
    {
      figure: `${LABELS.both}: grants beyond the limit`,
      value: both.excess,
      target: atMost(ISOLATES * OVERDRAFT),
    },
    { figure: `${LABELS.both}: grants less permits charged`, value: both.uncounted, target: exactly(0) },
  ],
};
