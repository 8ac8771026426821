import { REFUSAL_TOLERANCE_MS } from "../../controls/decide.ts";
import { CLEANUP_EVERY_MS, reportDelayMs, SAVE_EVERY_MS } from "../../monitor/pacing.ts";
import { MIN_INTERVAL_MS } from "../../monitor/protocol.ts";
import { hashOf } from "../../overload/places.ts";
import type { ObjectUse } from "./counting-objects.ts";
import type { Outcome } from "./replayer.ts";

/** A log does not say which isolate served whom. Visitors are spread over this many, as more would report no more often. */
const ISOLATES = 200;
const MINUTE_MS = 60_000;

/** What the monitor would be billed for the reports of the isolates. */
export class CountingMonitor {
  readonly use: ObjectUse = { calls: 0, rows: 0 };
  /** When each isolate's last report left, or will. */
  readonly #reportsAtMs = new Float64Array(ISOLATES).fill(-Infinity);
  #savedAtMs = -Infinity;
  #minute = -Infinity;
  #alarmAtMs = -Infinity;

  count({ entry: { atMs }, route, grants, isAllowed }: Outcome): void {
    const isolate = hashOf(route.visitor.group) % ISOLATES;
    const lastAtMs = this.#reportsAtMs[isolate] as number;
    if (atMs <= lastAtMs) return;
    const first = grants.byCheck.values().next().value;
    const reportAtMs = Math.max(atMs + reportDelayMs(first), lastAtMs + MIN_INTERVAL_MS);
    this.#reportsAtMs[isolate] = reportAtMs;
    // An idle isolate asks for news first, unless the request goes ahead under an overdraft.
    const isIdle = atMs > lastAtMs + MIN_INTERVAL_MS + REFUSAL_TOLERANCE_MS;
    this.use.calls += isIdle && !(isAllowed && first?.estimated) ? 2 : 1;
    this.#save(reportAtMs);
  }

  #save(atMs: number): void {
    if (atMs <= this.#savedAtMs) return;
    this.#savedAtMs = atMs >= this.#savedAtMs + SAVE_EVERY_MS ? atMs : atMs + SAVE_EVERY_MS;
    const minute = Math.floor(atMs / MINUTE_MS);
    // A minute's row is billed once more when it is deleted, a day later.
    this.use.rows += minute > this.#minute ? 2 : 1;
    this.#minute = minute;
    if (atMs < this.#alarmAtMs) return;
    this.#alarmAtMs = atMs + CLEANUP_EVERY_MS;
    // The alarm is set, fires, and stores the sum of the minutes.
    this.use.calls++;
    this.use.rows += 2;
  }
}
