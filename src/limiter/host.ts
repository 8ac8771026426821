import type { Clock } from "../clock.ts";

/** All that the limiter needs of the runtime around it. Tests and the simulator hand in their own. */
export interface Host extends Clock {
  /** Returns a number from 0 up to 1. */
  random(): number;
  /** Lets work go on after its request has been answered, or its visitor has left. */
  waitUntil(work: Promise<unknown>): void;
  /** Makes a promise for the current request to await, which another request may resolve. */
  handoff(): Handoff;
  logOutage(event: string, cause: unknown, fields?: object): void;
}

export interface Handoff {
  promise: Promise<void>;
  resolve(): void;
}

/** An id that no caller's own will equal. */
export const newId = ({ random }: Host) =>
  [random(), random()].map((fraction) => fraction.toString(36).slice(2)).join("");

/** A host for a program that has no requests to tell apart, such as a test. */
export function plainHost(clock: Clock, random: () => number): Host {
  return {
    now: () => clock.now(),
    after: (durationMs, action) => clock.after(durationMs, action),
    random,
    waitUntil() {},
    // This is `Promise.withResolvers`, which Node.js 20 lacks.
    handoff() {
      const handoff = {} as Handoff;
      handoff.promise = new Promise((resolve) => Object.assign(handoff, { resolve }));
      return handoff;
    },
    logOutage() {},
  };
}
