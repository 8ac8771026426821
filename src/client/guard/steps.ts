import { WeirError } from "../../error.ts";
import { drainBody } from "../../http/body.ts";
import { addHeaders } from "../../http/headers.ts";
import { firstRefusalOf, refusal, refusalHeaders } from "../../http/refusal.ts";
import { join } from "../../limiter/decision.ts";
import { logOutage } from "../../log.ts";
import type { CheckRequest, Decision, JointDecision } from "../../operations/public-types.ts";
import { connect, isEmbedded } from "../transports/transport.ts";
import { type Call, callsFrom } from "./call.ts";
import { correctionsOf } from "./corrections.ts";
import { type GuardOptions, readOptions } from "./options.ts";

export type Answer = Decision | JointDecision;
export const asJoint = (answer: Answer): JointDecision => ("decisions" in answer ? answer : join([answer]));

/**
 * The steps of a guard. The Hono middleware takes them itself, since awaiting the whole guard would add a promise to
 * every request.
 */
export function guardSteps<Context>(options: GuardOptions<Context>, name: string) {
  const { style, failOpen, countStatus } = readOptions(options, name);
  const { onRefused } = options;

  async function refuse(request: Request, context: Context, joint: JointDecision): Promise<Response> {
    const response = onRefused
      ? withHeaders({ res: await onRefused(context, firstRefusalOf(joint)) }, refusalHeaders(joint, style))
      : refusal(request, joint, { headers: style });
    if (request.body) await drainBody(request);
    return response;
  }

  /** Most requests have no check that can be corrected, and get nothing. */
  const correctionsFor = (call: Call, answer: Answer) =>
    call.checks !== call.stated && answer.allowed
      ? correctionsOf(call, asJoint(answer).decisions, countStatus)
      : undefined;

  const callOf = callsFrom(options, countStatus !== undefined);
  return { style, callOf, ask: failOpen ? askOrFailOpen : ask, refuse, correctionsFor };
}

/** This is the first call of a new connection, so it goes straight to a binding and opens no session. */
function ask({ transport, checks }: Call): Promise<Answer> {
  if (checks.length > 1) return connect(transport)()("checkAll", { checks });
  const check = checks[0] as CheckRequest;
  return isEmbedded(transport) ? transport.check(check) : connect(transport)()("check", check);
}

function askOrFailOpen(call: Call): Promise<Answer> {
  return ask(call).catch((error) => {
    if (!isOutage(error)) throw error;
    logOutage("failed-open", error);
    return join([]);
  });
}

/** A mistake must never count as an outage, or it would switch the limit off for good. */
function isOutage(error: unknown): boolean {
  if (!(error instanceof WeirError)) return false;
  const cause = error.cause as { name?: string; status?: number } | undefined;
  // A gateway that cannot reach Weir answers in its place, with a 5xx. Any other status means that the URL is wrong.
  if (error.status === 502) return (cause?.status ?? 0) >= 500;
  // A binding also fails on a request that it cannot send, such as one that holds a symbol.
  return error.status === 503 && cause?.name !== "DataCloneError";
}

/** `holder` may be Hono's context, which lays the old headers over a new response. So they are added after the copying. */
export function withHeaders(holder: { res: Response }, headers: Record<string, string>): Response {
  try {
    addHeaders(holder.res.headers, headers);
  } catch {
    // The headers of a fetched response or a redirect are immutable. Its copy keeps the body and the WebSocket.
    holder.res = new Response(holder.res.body, holder.res);
    addHeaders(holder.res.headers, headers);
  }
  return holder.res;
}
