/** The widths that a bar may have. Each is a multiple of the one before, so that bars merge without being split. */
const WIDTHS_MS = [1, 5, 10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600, 43_200, 86_400].map(
  (s) => s * 1e3,
);

/** Of those allowed, `wouldRefuse` are the requests that a shadow policy would have refused. */
type Bar = Record<"startMs" | "allowed" | "refused" | "wouldRefuse", number>;

/** Requests over time in at most so many bars, which widen as the log grows longer. */
export class Timeline {
  barMs = 1000;
  firstMs = Infinity;
  lastMs = -Infinity;
  readonly #maxBars: number;
  readonly #bars = new Map<number, Bar>();

  constructor(maxBars: number) {
    this.#maxBars = maxBars;
  }

  add(atMs: number, allowed: number, refused: number, wouldRefuse = 0): void {
    this.firstMs = Math.min(this.firstMs, atMs);
    this.lastMs = Math.max(this.lastMs, atMs);
    while (this.#length > this.#maxBars) this.#widen();
    this.#raise(atMs, allowed, refused, wouldRefuse);
  }

  /** Every bar from the first request to the last, with the empty ones. */
  get bars() {
    return Array.from({ length: this.#length }, (_, at) => this.#barAt(this.firstMs + at * this.barMs));
  }

  get #length(): number {
    return Math.floor(this.lastMs / this.barMs) - Math.floor(this.firstMs / this.barMs) + 1;
  }

  #widen(): void {
    const narrow = [...this.#bars.values()];
    this.#bars.clear();
    this.barMs = WIDTHS_MS.find((widthMs) => widthMs > this.barMs) ?? this.barMs * 2;
    for (const bar of narrow) this.#raise(bar.startMs, bar.allowed, bar.refused, bar.wouldRefuse);
  }

  #raise(atMs: number, allowed: number, refused: number, wouldRefuse: number): void {
    const bar = this.#barAt(atMs);
    bar.allowed += allowed;
    bar.refused += refused;
    bar.wouldRefuse += wouldRefuse;
  }

  #barAt(atMs: number) {
    const index = Math.floor(atMs / this.barMs);
    const bar = this.#bars.get(index) ?? {
      startMs: index * this.barMs,
      allowed: 0,
      refused: 0,
      wouldRefuse: 0,
    };
    this.#bars.set(index, bar);
    return bar;
  }
}
