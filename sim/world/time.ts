import { setImmediate } from "node:timers/promises";
import type { Clock } from "../../src/clock.ts";
import { Timers } from "../../src/testing/timers.ts";

/** Only an alarm or a retry that never stops takes a run beyond these. */
const MOST_STEPS = 1_000_000;
const LONGEST_RUN_MS = 100 * 365 * 86_400_000;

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
    const lastMs = this.now() + LONGEST_RUN_MS;
    for (let steps = 0; this.#timers.nextAtMs < Infinity; steps++) {
      if (steps > MOST_STEPS || this.now() > lastMs) throw new Error("the world never comes to rest");
      this.#timers.fireNext();
      await setImmediate();
    }
  }
}
