import { type Contender, middleware } from "./contenders.ts";

const FULLNESS = 0.99;
/** The Worker's clock moves this far for each check. Every window here is then over a minute, so none has credit. */
const STEP_MS = 10;
/** The key of the first address that the load uses. */
const KEY = "ip:10.0.0.0";

/** A sliding window that stays nearly full while it grants, with one log entry for each permit. */
export function fullWindow(limit: number): Contender {
  const entries = limit * FULLNESS;
  return {
    ...middleware({ limit, periodMs: entries * STEP_MS }, { algorithm: "sliding-window" }),
    label: `Weir, limit ${limit.toLocaleString("en")}`,
    entry: "bench/workers/full-window.ts",
    async prepare(url) {
      const heldAfter = async (count: number) => {
        const response = await fetch(`${url}/fill?key=${KEY}&count=${count}`);
        return limit - ((await response.json()) as { remaining: number }).remaining;
      };
      const held = (await heldAfter(0)) || (await heldAfter(entries));
      // Each look moves the clock too, and leaves a gap of one entry.
      if (held < entries * FULLNESS) throw new Error(`a window of ${limit} holds only ${held} entries`);
    },
  };
}
