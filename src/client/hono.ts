import type { Context, Env, MiddlewareHandler } from "hono";
import { rateLimitHeaders } from "../http/headers.ts";
import type { Lifetime } from "../limiter/slot-keeper.ts";
import { hasSlots, holdSlots } from "./guard/held-slots.ts";
import type { OneCheckOptions, SeveralChecksOptions } from "./guard/options.ts";
import { asJoint, guardSteps, withHeaders } from "./guard/steps.ts";

/**
 * The options of `rateLimit` for one policy. Its functions are called with Hono's context.
 *
 * @example
 * ```ts
 * import type { RateLimitOptions } from "edge-weir/hono";
 *
 * const options: RateLimitOptions = { transport: env.WEIR, policy: "api", key: (c) => c.req.param("team") };
 * ```
 */
export interface RateLimitOptions<E extends Env = Env> extends OneCheckOptions<Context<E>> {}

/**
 * Hono middleware that checks each request, and answers with the proxy's headers and refusals. A slot is held while the
 * handler runs, and then until its body ends or the visitor leaves. A `WeirError` goes to the app's `onError`. If the cost
 * is known only after the work, give one of `checks` an `id`, and `settle` it with the client.
 *
 * @example
 * ```ts
 * type App = { Bindings: Env };
 * const app = new Hono<App>();
 * app.use("/api/*", rateLimit<App>({ transport: (c) => c.env.WEIR, policy: "api" }));
 * ```
 */
export function rateLimit<E extends Env = Env>(
  options: RateLimitOptions<E> | SeveralChecksOptions<Context<E>>,
): MiddlewareHandler<E> {
  const { style, callOf, ask, refuse } = guardSteps(options, "rateLimit");
  /** Only an answer says whether a policy has slots. Until one has come, any might. */
  let takesSlots: boolean | undefined;

  return async function rateLimit(c, next) {
    const request = c.req.raw;
    const soon = callOf(request, c);
    const call = soon instanceof Promise ? await soon : soon;
    if (!call) return next();
    const asking = ask(call);
    // A Worker whose visitor leaves now would be stopped, and never hear of the slot that it has to release.
    if (takesSlots !== false) lifetimeOf(c)?.waitUntil(asking.catch(() => {}));
    const answer = await asking;
    if (!answer.allowed) {
      c.res = await refuse(request, c, asJoint(answer));
      return;
    }

    const held = hasSlots(answer) && holdSlots(call, asJoint(answer), request, lifetimeOf(c));
    takesSlots ||= Boolean(held);
    if (held) {
      const response = await held.around(() => next().then(() => c.res));
      // Hono has caught what the handler threw, and the response is already that of its `onError`.
      if (c.error) await held.release();
      if (response !== c.res) c.res = response;
    } else await next();
    withHeaders(c, rateLimitHeaders(answer, style));
  };
}

/** Outside Workers there is none, and Hono throws. */
function lifetimeOf(c: Context): Lifetime | undefined {
  try {
    return c.executionCtx;
  } catch {
    return undefined;
  }
}
