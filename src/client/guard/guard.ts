import { rateLimitHeaders } from "../../http/headers.ts";
import { refusalHeaders } from "../../http/refusal.ts";
import { join } from "../../limiter/decision.ts";
import type { Lifetime } from "../../limiter/slot-keeper.ts";
import { type Admitted, AdmittedBy } from "./admitted.ts";
import { hasSlots, hold } from "./hold.ts";
import type { GuardOptions } from "./options.ts";
import { asJoint, guardSteps, withHeaders } from "./steps.ts";

/**
 * What a guard made of one request. With slots or `countStatus`, call either `respond` or `holdUntil`, once.
 *
 * @example
 * ```ts
 * const { refusal, headers } = await guard(request);
 * const response = refusal ?? new Response("Hello", { headers });
 * ```
 */
export interface Admission extends Admitted {
  /** The answer to send, with its headers, if the request is refused. */
  refusal: Response | undefined;
  /** The rate-limit headers to add to your own response. */
  headers: Record<string, string>;

  /**
   * Resolves with the refusal, or else with the handler's response and the headers. Slots are held while the
   * handler runs, and then until its body ends or the visitor leaves. In a Worker pass `ctx`, which lets them be released,
   * and an estimate be settled, after a disconnect.
   *
   * @example
   * ```ts
   * const admission = await guard(request);
   * const response = await admission.respond(() => fetch(request), ctx);
   * ```
   */
  respond(handler: () => Response | Promise<Response>, ctx?: Lifetime): Promise<Response>;

  /**
   * Holds the slots until `end` settles, and never rejects. Use it where handlers do not return a `Response`, as in
   * Express. Under `countStatus`, have `end` resolve with the status. If it rejects, the permits are given back.
   *
   * @example
   * ```ts
   * const admission = await guard(request);
   * if (!admission.refusal) await admission.holdUntil(fetch("https://vendor.example.com/export"));
   * ```
   */
  holdUntil(end: Promise<unknown>, ctx?: Lifetime): Promise<void>;
}

/**
 * Checks one request. `context` is handed to the functions among the options, and is by default the request.
 *
 * @example
 * ```ts
 * import type { Guard } from "edge-weir/client";
 *
 * const byUser: Guard<{ id: string }> = createGuard({ transport: env.WEIR, policy: "api", key: ({ id }) => id });
 * const { refusal } = await byUser(request, user);
 * ```
 */
export type Guard<Context = Request> = (
  request: Request,
  ...context: Request extends Context ? [context?: Context] : [context: Context]
) => Promise<Admission>;

/**
 * Makes a function from a `Request` to a refusal or the headers to add, for any framework or none. It answers as the
 * proxy does, and throws a `WeirError` if Weir cannot decide. With Hono, use `rateLimit` from `edge-weir/hono`.
 *
 * @example
 * ```ts
 * const guard = createGuard({ transport: env.WEIR, policy: "api", failOpen: true });
 * const admission = await guard(request);
 * const response = await admission.respond(() => new Response("Hello"), ctx);
 * ```
 */
export function createGuard<Context = Request>(options: GuardOptions<Context>): Guard<Context> {
  const { style, callOf, ask, refuse, correctionsFor } = guardSteps(options, "createGuard");

  async function guard(request: Request, context = request as Context): Promise<Admission> {
    const call = await callOf(request, context);
    const joint = call ? asJoint(await ask(call)) : join([]);
    const headers = joint.allowed ? rateLimitHeaders(joint, style) : refusalHeaders(joint, style);
    const refusal = joint.allowed ? undefined : await refuse(request, context, joint);
    const corrections = call && correctionsFor(call, joint);
    const held = (ctx?: Lifetime) =>
      call && (corrections || hasSlots(joint)) ? hold({ call, joint, corrections, request }, ctx) : undefined;
    return {
      refusal,
      headers,
      decisions: joint.decisions,
      settle: new AdmittedBy(joint, corrections).settle,
      respond: async (handler, ctx) =>
        refusal ?? withHeaders({ res: await (held(ctx)?.around(handler) ?? handler()) }, headers),
      async holdUntil(end, ctx) {
        await (held(ctx)?.until(end) ?? Promise.allSettled([end]));
      },
    };
  }
  return guard as Guard<Context>;
}
