import { LABELS } from "./contenders.ts";
import { pulse } from "./pulse.ts";
import { afterOpening, atMost, percentWaited, type Workload } from "./workload.ts";

const ISOLATES = 8;
const EACH_PER_SECOND = 40;
const DURATION_MS = 20_000;
const OPENING_MS = 1500;

export const busyKey: Workload = {
  name: "busy",
  title: "one busy key",
  method: `Each isolate gets ${EACH_PER_SECOND} requests a second on the same key, for ${DURATION_MS / 1000} s.`,
  allowance: { limit: 60_000, periodMs: 60_000 },
  isolates: ISOLATES,
  staggerMs: DURATION_MS,
  drive: (ask) =>
    pulse({ perSecond: ISOLATES * EACH_PER_SECOND, durationMs: DURATION_MS }, (turn, dueMs) =>
      ask(0, turn, dueMs < OPENING_MS),
    ),
  results: ({ lease }) => [
    {
      figure: `${LABELS.lease}: % that waited, after the first ${OPENING_MS / 1000} s`,
      value: percentWaited(afterOpening(lease)),
      target: atMost(1),
    },
    { figure: `${LABELS.lease}: calls per request`, value: lease.perRequest.calls, target: atMost(0.03) },
  ],
};
