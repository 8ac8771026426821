/** Counts each name's requests in a span that moves on in steps. It remembers only the names of that span. */
export class RecentCounts {
  readonly #stepMs: number;
  readonly #spanMs: number;
  /** The steps that had requests, oldest first. */
  readonly #steps: { startMs: number; counts: Map<string, number> }[] = [];
  readonly #totals = new Map<string, number>();

  constructor(spanMs: number, stepMs: number) {
    this.#spanMs = spanMs;
    this.#stepMs = stepMs;
  }

  /** Returns the name's count in the span that ends with this request. A request from the past counts as of now. */
  add(name: string, atMs: number): number {
    const newest = this.#steps.at(-1);
    const { counts } = newest && atMs < newest.startMs + this.#stepMs ? newest : this.#beginStep(atMs);
    counts.set(name, (counts.get(name) ?? 0) + 1);
    const total = (this.#totals.get(name) ?? 0) + 1;
    this.#totals.set(name, total);
    return total;
  }

  #beginStep(atMs: number) {
    const step = { startMs: atMs - (atMs % this.#stepMs), counts: new Map<string, number>() };
    while (this.#steps[0] && this.#steps[0].startMs <= step.startMs - this.#spanMs) {
      for (const [name, count] of this.#steps[0].counts) {
        const left = (this.#totals.get(name) as number) - count;
        if (left > 0) this.#totals.set(name, left);
        else this.#totals.delete(name);
      }
      this.#steps.shift();
    }
    this.#steps.push(step);
    return step;
  }
}
