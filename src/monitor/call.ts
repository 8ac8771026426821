import { sleep, systemClock } from "../clock.ts";
import { WeirError } from "../error.ts";
import { type Namespace, type Placement, stubOf } from "../limiter/namespace.ts";
import { logOutage } from "../log.ts";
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

/** The same call for somebody who waits for the answer, and must be told why there is none. */
export function callForUsers(call: MonitorCall | undefined): MonitorCall {
  return async (question) => {
    if (!call)
      throw new WeirError(
        409,
        "the monitor is off: it needs the MONITOR binding, and SETTINGS.monitor left true",
      );
    return call(question).catch((cause) => {
      logOutage("monitor-failed", cause);
      throw new WeirError(503, "the monitor did not answer; a change may or may not have taken effect", {
        cause,
      });
    });
  };
}
