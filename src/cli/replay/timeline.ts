/** The widths that a bar may have. Each is a multiple of the one before, so that bars merge without being split. */
const WIDTHS_MS = [1, 5, 10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600, 43_200, 86_400].map(
  (s) => s * 1000,
);

export interface Bar {
  startMs: number;
  allowed: number;
  refused: number;
}

/** Requests over time in at most so many bars, which widen as the log grows longer. */
export class Timeline {
  barMs = 1000;
  readonly #maxBars: number;
  #bars = new Map<number, Bar>();
  #firstMs = Infinity;
  #lastMs = -Infinity;

  constructor(maxBars: number) {
    this.#maxBars = maxBars;
  }

  add(atMs: number, allowed: number, refused: number): void {
    this.#firstMs = Math.min(this.#firstMs, atMs);
    this.#lastMs = Math.max(this.#lastMs, atMs);
    while (this.#indexOf(this.#lastMs) - this.#indexOf(this.#firstMs) >= this.#maxBars) this.#widen();
    this.#addToBar(atMs, allowed, refused);
  }

  /** When the first and the last request came. */
  get span(): { firstMs: number; lastMs: number } {
    return { firstMs: this.#firstMs, lastMs: this.#lastMs };
  }

  /** Every bar from the first request to the last, with the empty ones. */
  get bars(): Bar[] {
    const first = this.#indexOf(this.#firstMs);
    const length = Math.max(0, this.#indexOf(this.#lastMs) - first + 1);
    return Array.from({ length }, (_, at) => this.#bars.get(first + at) ?? this.#emptyBar(first + at));
  }

  #widen(): void {
    const narrow = this.#bars.values();
    this.#bars = new Map();
    this.barMs = WIDTHS_MS.find((widthMs) => widthMs > this.barMs) ?? this.barMs * 2;
    for (const { startMs, allowed, refused } of narrow) this.#addToBar(startMs, allowed, refused);
  }

  #addToBar(atMs: number, allowed: number, refused: number): void {
    const index = this.#indexOf(atMs);
    const bar = this.#bars.get(index) ?? this.#emptyBar(index);
    bar.allowed += allowed;
    bar.refused += refused;
    this.#bars.set(index, bar);
  }

  #indexOf(atMs: number): number {
    return Math.floor(atMs / this.barMs);
  }

  #emptyBar(index: number): Bar {
    return { startMs: index * this.barMs, allowed: 0, refused: 0 };
  }
}
