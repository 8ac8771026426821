import { setImmediate } from "node:timers/promises";
import type { Clock } from "../../src/clock.ts";
import { Timers } from "../../src/testing/timers.ts";

/** The world's true clock. It jumps from one timer to the next, so waiting takes no real time. */
export class Time implements Clock {
  readonly #timers: Timers;

  constructor(startMs: number) {
    this.#timers = new Timers(startMs);
  }

  now(): number {
    return this.#timers.nowMs;
  }

  after(durationMs: number, action: () => void): () => void {
    return this.#timers.set(durationMs, action);
  }

  /** The clock of a machine that is `offsetMs` ahead. Its timers fire only for as long as it lives. */
  of(machine: { isAlive: boolean }, offsetMs: number): Clock {
    return {
      now: () => this.now() + offsetMs,
      after: (durationMs, action) => this.after(durationMs, () => machine.isAlive && action()),
    };
  }

  /** Runs until nothing is left to happen. Before the time moves on, every promise that can be settled is. */
  async run(): Promise<void> {
    await setImmediate();
    while (this.#timers.nextAtMs < Infinity) {
      this.#timers.fireNext();
      await setImmediate();
    }
  }
}
