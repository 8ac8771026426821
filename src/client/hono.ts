import type { Context, Env, MiddlewareHandler } from "hono";
import * as v from "valibot";
import { parse } from "../config/parse.ts";
import { choice, fields } from "../config/values.ts";
import { drainBody } from "../http/body.ts";
import { addHeaders, type HeaderStyle, rateLimitHeaders } from "../http/headers.ts";
import { refusal, refusalHeaders } from "../http/refusal.ts";
import { join } from "../limiter/decision.ts";
import { logMissingAddress } from "../log.ts";
import type { Decision } from "../operations/answers.ts";
import type { CheckRequest } from "../operations/requests.ts";
import { addressKey, clientKey, NO_ADDRESS } from "../rules/client.ts";
import { connect, isEmbedded, type Transport } from "./transports/transport.ts";

type PerRequest<E extends Env, Value> = Value | ((c: Context<E>) => Value | Promise<Value>);

export interface RateLimitOptions<E extends Env = Env> {
  transport: Transport | ((c: Context<E>) => Transport);
  policy: PerRequest<E, CheckRequest["policy"]>;
  /** Who is counted. If this is missing or comes out empty, the client's address is counted. */
  key?: PerRequest<E, CheckRequest["key"] | null | undefined>;
  cost?: PerRequest<E, number>;
  /** Requests for which this is true pass uncounted. */
  skip?: (c: Context<E>) => boolean | Promise<boolean>;
  /** Your own answer to a refused request. The rate-limit headers are added to it. */
  onRefused?: (c: Context<E>, decision: Decision) => Response | Promise<Response>;
  /** Which rate-limit headers to send, as with the proxy's setting `headers`. The default is `"ietf"`. */
  headers?: HeaderStyle;
}

const anything = v.optional(v.unknown());
/** Unknown options are refused, because a misspelt `key` would count addresses and nobody would know. */
const rateLimitOptions = fields({
  transport: v.unknown(),
  policy: v.unknown(),
  key: anything,
  cost: anything,
  skip: anything,
  onRefused: anything,
  headers: v.optional(choice(["ietf", "legacy", "both", "none"]), "ietf"),
});

/**
 * Hono middleware that makes one check for each request, and answers with the proxy's headers and refusals. A
 * `WeirError` goes to the app's `onError`. If the cost is known only after the work, use the client's `check` and
 * `settle` instead.
 *
 * @example
 * ```ts
 * type App = { Bindings: Env };
 * const app = new Hono<App>();
 * app.use("/api/*", rateLimit<App>({ transport: (c) => c.env.WEIR, policy: "api" }));
 * ```
 */
export function rateLimit<E extends Env = Env>(options: RateLimitOptions<E>): MiddlewareHandler<E> {
  const { transport, policy, key, cost, skip, onRefused } = options;
  const style = parse(rateLimitOptions, options, "rateLimit").headers;
  // A binding from `ctx.exports` is a function too.
  const transportOf =
    typeof transport === "function" && !("fetch" in transport) ? transport : () => transport as Transport;

  return async function rateLimit(c, next) {
    if (skip && (await skip(c))) return next();
    const request = c.req.raw;
    const givenKey = typeof key === "function" ? await key(c) : key;
    const decision = await check(transportOf(c), {
      policy: typeof policy === "function" ? await policy(c) : policy,
      key: givenKey || givenKey === 0 ? givenKey : addressKeyOf(request),
      cost: typeof cost === "function" ? await cost(c) : cost,
    });

    if (decision.allowed) {
      await next();
      return addToResponse(c, rateLimitHeaders(decision, style));
    }
    const joint = join([decision]);
    c.res = onRefused ? await onRefused(c, decision) : refusal(request, joint, { headers: style });
    if (onRefused) addToResponse(c, refusalHeaders(joint, style));
    if (request.body) await drainBody(request);
  };
}

function addressKeyOf({ headers }: Request): string {
  const key = clientKey(headers);
  if (key === addressKey(NO_ADDRESS)) logMissingAddress();
  return key;
}

/** Makes one check. It is the first call of a new connection, so it goes straight to a binding and opens no session. */
function check(transport: Transport, request: CheckRequest): Promise<Decision> {
  return isEmbedded(transport) ? transport.check(request) : connect(transport)()("check", request);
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
