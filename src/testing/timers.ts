interface Timer {
  atMs: number;
  /** Timers of one instant fire in the order in which they were set. */
  order: number;
  action: (() => void) | undefined;
}

const isBefore = (a: Timer, b: Timer) => a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);

/** Time that moves only when it is told to. The timers are a binary heap, with the earliest first. */
export class Timers {
  nowMs: number;
  readonly #heap: Timer[] = [];
  #count = 0;

  constructor(nowMs: number) {
    this.nowMs = nowMs;
  }

  /** Returns a function that cancels the timer. */
  set(durationMs: number, action: () => void): () => void {
    const timer: Timer = {
      atMs: this.nowMs + Math.max(0, Math.ceil(durationMs)),
      order: this.#count++,
      action,
    };
    const heap = this.#heap;
    let index = heap.length;
    for (
      let parent = (index - 1) >> 1;
      index > 0 && isBefore(timer, heap[parent] as Timer);
      parent = (index - 1) >> 1
    ) {
      heap[index] = heap[parent] as Timer;
      index = parent;
    }
    heap[index] = timer;
    return () => {
      timer.action = undefined;
    };
  }

  /** When the next timer is due, or `Infinity`. */
  get nextAtMs(): number {
    while (this.#heap[0] && !this.#heap[0].action) this.#pop();
    return this.#heap[0]?.atMs ?? Infinity;
  }

  /** Moves to the next instant at which a timer is due, and fires every timer that is due then. */
  fireNext(): void {
    this.nowMs = this.nextAtMs;
    while (this.nextAtMs === this.nowMs) this.#pop().action?.();
  }

  #pop(): Timer {
    const heap = this.#heap;
    const first = heap[0] as Timer;
    const last = heap.pop() as Timer;
    if (first === last) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (heap[child + 1] && isBefore(heap[child + 1] as Timer, heap[child] as Timer)) child++;
      if (!isBefore(heap[child] as Timer, last)) break;
      heap[index] = heap[child] as Timer;
      index = child;
    }
    heap[index] = last;
    return first;
  }
}
