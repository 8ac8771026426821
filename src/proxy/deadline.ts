import { systemClock } from "../clock.ts";

/** A timer for the origin's call. It may be started late or afresh, or be cancelled first. */
export class Deadline {
  durationMs: number;
  onPassed = () => {};
  #cancelTimer = () => {};
  #isCancelled = false;
  #startedAtMs: number | undefined;

  constructor(durationMs: number) {
    this.durationMs = durationMs;
  }

  get elapsedMs(): number {
    return this.#startedAtMs === undefined ? 0 : Math.max(0, systemClock.now() - this.#startedAtMs);
  }

  /** Resolves with the answer, or with nothing if the deadline passes first. */
  race(answer: Promise<Response>): Promise<Response | undefined> {
    return new Promise((resolve, reject) => {
      this.onPassed = () => resolve(undefined);
      Promise.resolve(answer).then(resolve, reject);
    });
  }

  start(): void {
    this.#startedAtMs = systemClock.now();
    this.#cancelTimer();
    if (!this.#isCancelled) this.#cancelTimer = systemClock.after(this.durationMs, () => this.onPassed());
  }

  cancel(): void {
    this.#isCancelled = true;
    this.#cancelTimer();
  }
}
