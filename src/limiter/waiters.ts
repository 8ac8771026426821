import type { Host } from "./host.ts";

const STAY_ALIVE_MS = 1000;

/** Requests that wait for one piece of work, which may be another request's and may die with it. */
export class Waiters {
  readonly #host: Host;
  readonly #wakes: (() => void)[] = [];

  constructor(host: Host) {
    this.#host = host;
  }

  /** Resolves at `wakeAll`, or after `maxMs` if that is sooner. */
  async wait(maxMs: number): Promise<void> {
    const { promise, resolve } = this.#host.handoff();
    this.#wakes.push(resolve);
    // The runtime kills a request as hung once it has no timer of its own, even if another has just woken it.
    const giveUp = () => {
      resolve();
      cancel = this.#host.after(STAY_ALIVE_MS, giveUp);
    };
    let cancel = this.#host.after(maxMs, giveUp);
    await promise;
    cancel();
  }

  wakeAll(): void {
    for (const wake of this.#wakes.splice(0)) wake();
  }
}
