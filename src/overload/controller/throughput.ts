import type { LoadReport } from "../protocol.ts";
import { Recent, sumOf } from "./recent.ts";

const WINDOW = { minMs: 2500, minSize: 25, maxMs: 15_000, maxSize: Infinity };
const [MIN_HELD_MS, MAX_HELD_MS, GRACE_MS] = [250, 2000, 1000];
const HISTORY_MS = 60_000;
/** The count of calls is about this old when the monitor has it. */
const LAG_MS = 500;

export interface Flow {
  /** The work that the origin is sent each second, and that it finishes. */
  sentRate: number;
  servedRate: number;
  inFlight: number;
  /** How many more calls it has now than when the calls that are being answered began. */
  growth: number;
}

/** How much the origin has, and how much it gets through. */
export class Throughput {
  readonly #work: Recent<Pick<LoadReport, "sent" | "served">>;
  /** Each isolate's last average. It stands for as long again as it took to gather, or until the next. */
  readonly #averages = new Map<number, { calls: number; lingering: number; untilMs: number }>();
  readonly #history: { atMs: number; inFlight: number }[] = [];

  constructor(nowMs: number) {
    // The first reports tell of the time before them.
    this.#work = new Recent(WINDOW, nowMs - 1000);
  }

  hear({ isolate, sent, served, busyMs, spanMs, underWay, lingering }: LoadReport, nowMs: number): void {
    this.#work.add([{ sent, served }], nowMs, served);
    const heldMs = Math.min(MAX_HELD_MS, Math.max(MIN_HELD_MS, spanMs));
    // An isolate that has calls under way is sure to report again, if perhaps a little later.
    const untilMs = nowMs + heldMs + (underWay > 0 ? GRACE_MS : 0);
    // A long span with little in it is one that began idle.
    const calls = busyMs / Math.max(heldMs, Math.min(spanMs, busyMs));
    this.#averages.set(isolate, { calls, lingering, untilMs });
  }

  /** How many calls are at the origin. Those that linger are in no queue, and are counted apart. */
  count(nowMs: number): { inFlight: number; lingering: number } {
    for (const [isolate, { untilMs }] of this.#averages) if (untilMs <= nowMs) this.#averages.delete(isolate);
    const all = [...this.#averages.values()];
    return {
      inFlight: sumOf(all, ({ calls }) => calls),
      lingering: sumOf(all, ({ lingering }) => lingering),
    };
  }

  read(beganAtMs: number, nowMs: number): Flow {
    const [history, { inFlight }] = [this.#history, this.count(nowMs)];
    history.push({ atMs: nowMs, inFlight });
    while ((history[0]?.atMs ?? nowMs) < nowMs - HISTORY_MS) history.shift();
    const { items, spanS } = this.#work.read(nowMs);
    return {
      sentRate: sumOf(items, ({ sent }) => sent) / spanS,
      servedRate: sumOf(items, ({ served }) => served) / spanS,
      inFlight,
      growth: inFlight - (history.find(({ atMs }) => atMs >= beganAtMs + LAG_MS)?.inFlight ?? inFlight),
    };
  }
}
