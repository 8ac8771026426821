import { setImmediate as letOthersRun } from "node:timers/promises";
import type { Clock } from "../../clock.ts";
import { Timers } from "../../testing/timers.ts";

/** A clock that follows the log. Work that waits on it, such as a request in a queue, goes on when the log gets there. */
export class LogTime implements Clock {
  readonly #timers = new Timers(0);
  #onWait: (() => void) | undefined;
  #failure: { error: unknown } | undefined;

  now(): number {
    return this.#timers.nowMs;
  }

  after(durationMs: number, action: () => void): () => void {
    this.#onWait?.();
    return this.#timers.set(durationMs, action);
  }

  /** Starts the work at `atMs`, and resolves once it has ended or is waiting for a later time. */
  async runAt(atMs: number, work: () => Promise<void>): Promise<void> {
    if (this.#timers.nextAtMs <= atMs) await this.#wakeUntil(atMs);
    this.#timers.nowMs = atMs;
    const isWaiting = await new Promise<boolean>((resolve) => {
      this.#onWait = () => resolve(true);
      work().then(
        () => resolve(false),
        (error) => {
          this.#failure ??= { error };
          resolve(false);
        },
      );
    });
    // Work that has set a timer may still have steps to take before it waits.
    if (isWaiting) await letOthersRun();
    if (this.#failure) throw this.#failure.error;
  }

  /** Lets all work that is still waiting run to its end. */
  async finish(): Promise<void> {
    await this.#wakeUntil(Number.MAX_VALUE);
    if (this.#failure) throw this.#failure.error;
  }

  async #wakeUntil(untilMs: number): Promise<void> {
    while (this.#timers.nextAtMs <= untilMs) {
      this.#timers.fireNext();
      await letOthersRun();
    }
  }
}
