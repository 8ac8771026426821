import { WeirError } from "../../error.ts";
import type { KeyReport } from "../../operations/answers.ts";
import type { ExplainAnswer } from "../../operations/explain.ts";
import type { GetConfigAnswer } from "../../operations/get-config.ts";
import type { StatsAnswer } from "../../operations/monitor.ts";
import { operationPath } from "../../paths.ts";

export type { StatedRate } from "../../config/rate.ts";
export type { Counts } from "../../monitor/protocol.ts";
export type { ExplainAnswer as Explanation, GetConfigAnswer as Config, KeyReport, StatsAnswer as Stats };

interface Answers {
  stats: StatsAnswer;
  getConfig: GetConfigAnswer;
  inspect: KeyReport;
  explain: ExplainAnswer;
}

export type Change = "ban" | "unban" | "brake" | "block" | "unblock" | "reset" | "setRate";

export interface Api {
  read<Method extends keyof Answers>(method: Method, body?: object): Promise<Answers[Method]>;
  change(method: Change, body: object): Promise<void>;
}

/** This is longer than the Worker waits for the monitor, so that the Worker's own error about a stall arrives first. */
const TIMEOUT_MS = 12_000;

/** The token lives in this closure and nowhere else: the proxied site could read any storage or cookie. */
export function connect(token: string): Api {
  async function call(method: string, body: object = {}) {
    const response = await fetch(operationPath(method), {
      method: "POST",
      headers: { Authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch((cause) => {
      throw new WeirError(503, "Weir could not be reached", { cause });
    });
    if (response.ok) return response.json();
    // A proxy in front of the Worker may answer with a page of its own, which is not JSON.
    const { detail } = await response.json().catch(() => ({}));
    throw new WeirError(response.status, detail ?? `the answer had status ${response.status}`);
  }
  return { read: call, change: call };
}

export const statusOf = (error: unknown) => (error instanceof WeirError ? error.status : undefined);
