interface Window {
  /** It reaches back at least this far, */
  minMs: number;
  /** and further if it takes that to hold this many items, */
  minSize: number;
  /** but it never passes either of these. */
  maxMs: number;
  maxSize: number;
}

/** What was heard lately. The window is short on a busy site, where news is quick, and long on a quiet one. */
export class Recent<Item> {
  readonly #window: Window;
  readonly #batches: { atMs: number; items: Item[]; size: number }[] = [];
  #size = 0;
  #sinceMs: number;

  constructor(window: Window, nowMs: number) {
    this.#window = window;
    this.#sinceMs = nowMs;
  }

  add(items: Item[], atMs: number, size = items.length): void {
    if (items.length > 0) this.#batches.push({ atMs, items, size });
    this.#size += size;
    this.#trim(atMs);
  }

  /** `spanS` is the time in which the items were gathered, by which to make rates of them. */
  read(nowMs: number): { items: Item[]; spanS: number } {
    this.#trim(nowMs);
    const spanS = Math.max(100, Math.min(this.#window.maxMs, nowMs - this.#sinceMs)) / 1000;
    return { items: this.#batches.flatMap(({ items }) => items), spanS };
  }

  #trim(nowMs: number): void {
    const { minMs, minSize, maxMs, maxSize } = this.#window;
    for (let oldest = this.#batches[0]; oldest; oldest = this.#batches[0]) {
      const [ageMs, rest] = [nowMs - oldest.atMs, this.#size - oldest.size];
      if (ageMs <= maxMs && rest < maxSize && (ageMs <= minMs || rest < minSize)) break;
      this.#batches.shift();
      this.#size = rest;
      this.#sinceMs = oldest.atMs;
    }
  }
}

/** Moves a value toward another, by the share of `overMs` that has passed. Step after step, that smooths it. */
export const toward = (from: number, to: number, stepMs: number, overMs: number) =>
  from + (to - from) * Math.min(1, stepMs / overMs);

/** The value that this share of the values is below. */
export function quantileOf(values: number[], share: number): number | undefined {
  return Float64Array.from(values).sort()[Math.floor((values.length - 1) * share)];
}

export function sumOf<Item>(items: Item[], amountOf: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + amountOf(item), 0);
}
