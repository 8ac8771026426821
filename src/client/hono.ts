import type { Context, Env, MiddlewareHandler } from "hono";
import { rateLimitHeaders } from "../http/headers.ts";
import type { Lifetime } from "../limiter/slot-keeper.ts";
import { type Admitted, AdmittedBy } from "./guard/admitted.ts";
import { hasSlots, hold } from "./guard/hold.ts";
import type { OneCheckOptions, SeveralChecksOptions } from "./guard/options.ts";
import { asJoint, guardSteps, withHeaders } from "./guard/steps.ts";

declare module "hono" {
  interface ContextVariableMap {
    /** The decisions of each `rateLimit` that the request has met, and the way to settle their estimates. */
    weir: Admitted;
  }
}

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
 * is known only after the work, set `settle: true`, and have the handler call `c.var.weir.settle(cost)`.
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
  const { style, callOf, ask, refuse, correctionsFor } = guardSteps(options, "rateLimit");
  /** Only an answer says whether a policy has slots. Until one has come, any might. */
  let mayHold: boolean | undefined;

  return async function rateLimit(c, next) {
    const request = c.req.raw;
    const soon = callOf(request, c);
    const call = soon instanceof Promise ? await soon : soon;
    if (!call) {
      c.set("weir", new AdmittedBy(undefined, undefined, c.get("weir")));
      return next();
    }
    const asking = ask(call);
    // A Worker whose visitor leaves now would be stopped, and never hear of what it has to release or correct.
    if (mayHold !== false) lifetimeOf(c)?.waitUntil(asking.catch(() => {}));
    const answer = await asking;
    const corrections = correctionsFor(call, answer);
    c.set("weir", new AdmittedBy(answer, corrections, c.get("weir")));
    if (!answer.allowed) {
      c.res = await refuse(request, c, asJoint(answer));
      return;
    }

    const isHeld = corrections !== undefined || hasSlots(answer);
    mayHold ||= isHeld;
    if (isHeld) {
      const held = hold({ call, joint: asJoint(answer), corrections, request }, lifetimeOf(c));
      const response = await held.around(
        () => next().then(() => c.res),
        () => hasFailed(c),
      );
      // Hono has caught what the handler threw, and the response is already that of its `onError`.
      if (c.error) await held.release();
      if (response !== c.res) c.res = response;
    } else await next();
    withHeaders(c, rateLimitHeaders(answer, style));
  };
}

/** Hono refuses a wrong password by throwing, so an error that became a 4xx is an answer, which `countStatus` may count. */
const hasFailed = ({ error, res }: Context) => error !== undefined && (res.status < 400 || res.status >= 500);

/** Outside Workers there is none, and Hono throws. */
function lifetimeOf(c: Context): Lifetime | undefined {
  try {
    return c.executionCtx;
  } catch {
    return undefined;
  }
}
