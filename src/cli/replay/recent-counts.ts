interface Counter {
  name: string;
  count: number;
}

/** Counts each name's requests in a span that moves on in steps. It remembers only the names of that span. */
export class RecentCounts {
  readonly #spanMs: number;
  readonly #stepMs: number;
  readonly #counters = new Map<string, Counter>();
  /** The steps that had requests, oldest first, with the counter that each request raised. */
  readonly #steps: { startMs: number; raised: Counter[] }[] = [];

  constructor(spanMs: number, stepMs: number) {
    this.#spanMs = spanMs;
    this.#stepMs = stepMs;
  }

  /** Returns the name's count in the span that ends with this request. A request from the past counts as of now. */
  add(name: string, atMs: number): number {
    const steps = this.#steps;
    const startMs = atMs - (atMs % this.#stepMs);
    if (startMs > (steps.at(-1)?.startMs ?? -1)) steps.push({ startMs, raised: [] });
    while (steps[0] && steps[0].startMs <= startMs - this.#spanMs) {
      for (const old of steps.shift()?.raised ?? []) if (--old.count === 0) this.#counters.delete(old.name);
    }
    const counter = this.#counters.get(name) ?? { name, count: 0 };
    if (counter.count === 0) this.#counters.set(name, counter);
    steps.at(-1)?.raised.push(counter);
    return ++counter.count;
  }
}
