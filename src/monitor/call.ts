import { sleep, systemClock } from "../clock.ts";
import { type Namespace, type Placement, stubOf } from "../limiter/namespace.ts";
import type { MonitorProtocol } from "./protocol.ts";

/** There is one monitor for everybody, so it may be far away, and a day's history takes it a while. */
const TIMEOUT_MS = 8000;

/** Makes one call to the monitor, and rejects if that fails or stalls. */
export type MonitorCall = <Answer>(ask: (monitor: MonitorProtocol) => Promise<Answer>) => Promise<Answer>;

export function connectMonitor(namespace: Namespace, placement?: Placement): MonitorCall {
  return async (ask) => {
    const answered = new AbortController();
    const deadline = sleep(systemClock, TIMEOUT_MS, answered.signal).then(() => {
      throw new Error(`no answer within ${TIMEOUT_MS} ms`);
    });
    deadline.catch(() => {});
    try {
      return await Promise.race([ask(stubOf(namespace, "monitor", placement)), deadline]);
    } finally {
      answered.abort();
    }
  };
}
