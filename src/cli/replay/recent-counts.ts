interface Counter {
  name: string;
  total: number;
  /** Its share of the newest step that it has requests in. */
  latest?: Share;
}

interface Share {
  counter: Counter;
  step: Step;
  count: number;
}

interface Step {
  startMs: number;
  shares: Share[];
}

/** Counts each name's requests in a span that moves on in steps. It remembers only the names of that span. */
export class RecentCounts {
  readonly #stepMs: number;
  readonly #spanMs: number;
  /** The steps that had requests, oldest first. */
  readonly #steps: Step[] = [];
  readonly #counters = new Map<string, Counter>();

  constructor(spanMs: number, stepMs: number) {
    this.#spanMs = spanMs;
    this.#stepMs = stepMs;
  }

  /** Returns the name's count in the span that ends with this request. A request from the past counts as of now. */
  add(name: string, atMs: number): number {
    const newest = this.#steps.at(-1);
    const step = newest && atMs < newest.startMs + this.#stepMs ? newest : this.#beginStep(atMs);
    let counter = this.#counters.get(name);
    if (!counter) {
      counter = { name, total: 0, latest: undefined };
      this.#counters.set(name, counter);
    }
    if (counter.latest?.step !== step) {
      counter.latest = { counter, step, count: 0 };
      step.shares.push(counter.latest);
    }
    counter.latest.count++;
    return ++counter.total;
  }

  #beginStep(atMs: number): Step {
    const step: Step = { startMs: atMs - (atMs % this.#stepMs), shares: [] };
    while (this.#steps[0] && this.#steps[0].startMs <= step.startMs - this.#spanMs) {
      for (const { counter, count } of this.#steps[0].shares) {
        counter.total -= count;
        if (counter.total === 0) this.#counters.delete(counter.name);
      }
      this.#steps.shift();
    }
    this.#steps.push(step);
    return step;
  }
}
