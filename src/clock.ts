/** Time, as the code that needs it is handed it. Tests and the simulator hand in their own. */
export interface Clock {
  /** Unix time in milliseconds. */
  now(): number;
  /** Runs `action` once `durationMs` have passed, unless the returned function is called first. */
  after(durationMs: number, action: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(durationMs, action) {
    const timer = setTimeout(action, durationMs);
    return () => clearTimeout(timer);
  },
};

/** Resolves after `durationMs`, or rejects with the signal's reason as soon as it aborts. */
export function sleep(clock: Clock, durationMs: number, signal?: AbortSignal): Promise<void> {
  if (!signal) return new Promise((resolve) => clock.after(durationMs, resolve));
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const cancel = clock.after(durationMs, () => {
      signal.removeEventListener("abort", abort);
      resolve();
    });
    const abort = () => {
      cancel();
      reject(signal.reason);
    };
    signal.addEventListener("abort", abort, { once: true });
  });
}
