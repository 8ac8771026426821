import * as v from "valibot";
import { expected, parse } from "../../config/parse.ts";
import { statuses } from "../../config/status.ts";
import { choice, fields, flag } from "../../config/values.ts";
import { WeirError } from "../../error.ts";
import type { HeaderStyle } from "../../http/headers.ts";
import type { CheckRequest, Decision } from "../../operations/public-types.ts";
import type { Transport } from "../transports/transport.ts";

export type PerRequest<Context, Value> = Value | ((context: Context) => Value | Promise<Value>);

/**
 * One of several checks that stand or fall together. It takes the guard's `key`, `plan` and `anchor` unless it has its
 * own.
 *
 * @example
 * ```ts
 * import type { GuardCheck } from "edge-weir/client";
 *
 * const checks: GuardCheck[] = [{ policy: "streams" }, { policy: "tokens", key: "org:7", cost: 500 }];
 * ```
 */
export interface GuardCheck extends Omit<CheckRequest, "key" | "maxWaitMs"> {
  key?: CheckRequest["key"] | null;
  /** Makes `cost` an estimate, which the handler corrects with `settle`. */
  settle?: boolean;
}

export interface CommonOptions<Context> {
  transport: Transport | ((context: Context) => Transport);
  /** Who is counted. If this is missing or comes out empty, the visitor's address is counted. */
  key?: PerRequest<Context, CheckRequest["key"] | null | undefined>;
  /** The key's plan, unless one is stored for it. */
  plan?: PerRequest<Context, CheckRequest["plan"] | null>;
  /** Where the key's fixed windows count from, such as its billing day, unless an anchor is stored for it. */
  anchor?: PerRequest<Context, CheckRequest["anchor"] | null>;
  /** Only requests that are answered with one of these count, such as `401` or `"2xx"`. The others are given back. */
  countStatus?: number | string | readonly (number | string)[];
  /** Requests for which this is true pass uncounted. */
  skip?: (context: Context) => boolean | Promise<boolean>;
  /** Your own answer to a refused request, given the first check that refused. The rate-limit headers are added to it. */
  onRefused?: (context: Context, decision: Decision) => Response | Promise<Response>;
  /** Which rate-limit headers to send, as with the proxy's setting `headers`. The default is `"ietf"`. */
  headers?: HeaderStyle;
  /** Lets requests pass uncounted while Weir cannot be reached. A bad request or a wrong token still throws. */
  failOpen?: boolean;
}

export interface OneCheckOptions<Context> extends CommonOptions<Context> {
  policy: PerRequest<Context, CheckRequest["policy"]>;
  cost?: PerRequest<Context, number>;
  /** Makes `cost` an estimate, which the handler corrects with `settle`. */
  settle?: boolean;
}

export interface SeveralChecksOptions<Context> extends CommonOptions<Context> {
  /** Checks that are granted all or not at all, in place of `policy`, `cost` and `settle`. An empty list counts nothing. */
  checks: PerRequest<Context, readonly GuardCheck[]>;
}

/**
 * What a guard counts, and how it answers. Its functions are called with the request's context.
 *
 * @example
 * ```ts
 * import type { GuardOptions } from "edge-weir/client";
 *
 * const options: GuardOptions<{ id: string }> = { transport: env.WEIR, policy: "api", key: ({ id }) => id };
 * ```
 */
export type GuardOptions<Context = Request> = OneCheckOptions<Context> | SeveralChecksOptions<Context>;

const anything = v.optional(v.unknown());
const yesOrNo = v.optional(v.boolean(expected("true or false")));
/** Unknown options are refused, because a misspelt `key` would count addresses and nobody would know. */
const guardOptions = fields({
  transport: v.unknown(),
  policy: anything,
  checks: anything,
  key: anything,
  cost: anything,
  settle: yesOrNo,
  countStatus: v.optional(statuses),
  plan: anything,
  anchor: anything,
  skip: anything,
  onRefused: anything,
  headers: v.optional(choice(["ietf", "legacy", "both", "none"]), "ietf"),
  failOpen: v.optional(flag, false),
});

/** Checks the options, and returns those that need reading. `name` is the function that was given them. */
export function readOptions(options: object, name: string) {
  const { policy, cost, settle, checks, countStatus, headers, failOpen } = parse(guardOptions, options, name);
  if (checks === undefined && !("policy" in options))
    throw new WeirError(400, `${name}.policy: this field is required, unless there are checks`);
  if (checks !== undefined && (policy !== undefined || cost !== undefined || settle !== undefined))
    throw new WeirError(
      400,
      `${name}.checks: each check has its own policy, cost and settle, so leave those options out`,
    );
  if (checks !== undefined && typeof checks !== "function") readChecks(checks, `${name}.checks`);
  return { style: headers, failOpen, countStatus };
}

/** Weir checks the other fields. It would answer `maxWaitMs` with a reservation, and the request would go ahead early. */
const guardChecks = v.array(
  v.looseObject(
    {
      maxWaitMs: v.optional(v.literal(0, "a guard does not wait; use the client's acquire")),
      settle: yesOrNo,
    },
    expected('a check such as { policy: "api" }'),
  ),
  expected("a list of checks"),
);

export function readChecks(checks: unknown, path: string): readonly GuardCheck[] {
  parse(guardChecks, checks, path);
  return checks as GuardCheck[];
}
