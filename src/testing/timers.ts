import Heap from "tinyqueue";

interface Timer {
  atMs: number;
  /** Timers of one instant fire in the order in which they were set. */
  order: number;
  action: (() => void) | undefined;
}

/** Time that moves only when it is told to. */
export class Timers {
  nowMs: number;
  readonly #heap = new Heap<Timer>([], (a, b) => a.atMs - b.atMs || a.order - b.order);
  #count = 0;

  constructor(nowMs: number) {
    this.nowMs = nowMs;
  }

  /** Returns a function that cancels the timer. */
  set(durationMs: number, action: () => void): () => void {
    const atMs = this.nowMs + Math.max(0, Math.ceil(durationMs));
    const timer: Timer = { atMs, order: this.#count++, action };
    this.#heap.push(timer);
    return () => {
      timer.action = undefined;
    };
  }

  /** When the next timer is due, or `Infinity`. */
  get nextAtMs(): number {
    while (this.#heap.length > 0 && !this.#heap.peek()?.action) this.#heap.pop();
    return this.#heap.peek()?.atMs ?? Infinity;
  }

  /** Moves to the next instant at which a timer is due, and fires every timer that is due then. */
  fireNext(): void {
    this.nowMs = this.nextAtMs;
    while (this.nextAtMs === this.nowMs) this.#heap.pop()?.action?.();
  }
}
