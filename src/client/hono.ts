import type { Context, Env, MiddlewareHandler, Next } from "hono";
import { drainBody } from "../http/body.ts";
import { addHeaders, rateLimitHeaders } from "../http/headers.ts";
import { firstRefusalOf, refusal, refusalHeaders } from "../http/refusal.ts";
import type { Lifetime } from "../limiter/slot-keeper.ts";
import { asJoint } from "./guard/ask.ts";
import { createGate } from "./guard/gate.ts";
import { hasSlots, holdSlots } from "./guard/held-slots.ts";
import type { OneCheckOptions, SeveralChecksOptions } from "./guard/options.ts";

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
 * handler runs, and then until its body ends or the client leaves. A `WeirError` goes to the app's `onError`. If the cost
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
  const { style, questionOf, ask } = createGate(options, "rateLimit");
  const { onRefused } = options;
  /** Only an answer says whether a policy has slots. Until one has come, any might. */
  let takesSlots: boolean | undefined;

  return async function rateLimit(c, next) {
    const request = c.req.raw;
    const soon = questionOf(request, c);
    const question = soon instanceof Promise ? await soon : soon;
    if (!question) return next();
    const asking = ask(question);
    // A Worker whose client leaves now would be stopped, and never hear of the slot that it has to release.
    if (takesSlots !== false) lifetimeOf(c)?.waitUntil(asking.catch(() => {}));
    const answer = await asking;
    const isHolding = hasSlots(answer);
    if (answer.allowed) takesSlots ||= isHolding;

    if (answer.allowed) {
      await (isHolding ? nextHolding(holdSlots(question, answer, request, lifetimeOf(c)), c, next) : next());
      return addToResponse(c, rateLimitHeaders(answer, style));
    }
    const joint = asJoint(answer);
    c.res = onRefused
      ? await onRefused(c, firstRefusalOf(joint))
      : refusal(request, joint, { headers: style });
    if (onRefused) addToResponse(c, refusalHeaders(joint, style));
    if (request.body) await drainBody(request);
  };
}

async function nextHolding(held: ReturnType<typeof holdSlots>, c: Context, next: Next): Promise<void> {
  const response = await held.around(() => next().then(() => c.res));
  // Hono has caught what the handler threw, and the response is already that of its `onError`.
  if (c.error) await held.release();
  if (response !== c.res) c.res = response;
}

/** Outside Workers there is none, and Hono throws. */
function lifetimeOf(c: Context): Lifetime | undefined {
  try {
    return c.executionCtx;
  } catch {
    return undefined;
  }
}

function addToResponse(c: Context, headers: Record<string, string>): void {
  try {
    addHeaders(c.res.headers, headers);
  } catch {
    // The headers of a fetched response or a redirect are immutable. Its copy keeps the body and the WebSocket.
    c.res = new Response(c.res.body, c.res);
    addHeaders(c.res.headers, headers);
  }
}
