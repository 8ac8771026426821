import type { Clock } from "../../clock.ts";
import { Timers } from "../../testing/timers.ts";

/** Resolves once every promise that can go on has done so. A tick is the first thing to run after those. */
export const letOthersRun = () =>
  new Promise<void>((resolve) => queueMicrotask(() => process.nextTick(resolve)));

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

  /** Returns a promise only if some work is due on the way. */
  moveTo(atMs: number): Promise<void> | undefined {
    if (this.#timers.nextAtMs <= atMs) return this.#wakeUntil(atMs);
    this.#timers.nowMs = atMs;
    return undefined;
  }

  /** Resolves once the work has ended or is waiting for a later time. */
  async run(work: () => Promise<void>): Promise<void> {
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
    this.#onWait = undefined;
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
    this.#timers.nowMs = untilMs;
  }
}
