const KEPT_MS = 60_000;
const [MIN_SPAN_MS, MAX_SPAN_MS] = [250, 2000];

/** How many calls are at the origin, now and in the last minute. */
export class Crowding {
  /** An isolate's average stands for as long again as it took to gather, by when its next report is due. */
  #shares: { calls: number; untilMs: number }[] = [];
  readonly #history: { atMs: number; calls: number }[] = [];

  hear(busyMs: number, spanMs: number, nowMs: number): void {
    const heldMs = Math.min(MAX_SPAN_MS, Math.max(MIN_SPAN_MS, spanMs));
    this.#shares.push({ calls: busyMs / heldMs, untilMs: nowMs + heldMs });
  }

  count(nowMs: number): number {
    this.#shares = this.#shares.filter(({ untilMs }) => untilMs > nowMs);
    const calls = this.#shares.reduce((sum, share) => sum + share.calls, 0);
    this.#history.push({ atMs: nowMs, calls });
    while ((this.#history[0]?.atMs ?? nowMs) < nowMs - KEPT_MS) this.#history.shift();
    return calls;
  }

  countAt(atMs: number): number {
    return (this.#history.find((one) => one.atMs >= atMs) ?? this.#history.at(-1))?.calls ?? 0;
  }
}
