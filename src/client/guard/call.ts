import { logMissingAddress } from "../../log.ts";
import type { CheckRequest } from "../../operations/public-types.ts";
import { addressKey, NO_ADDRESS, visitorKey } from "../../rules/visitor.ts";
import type { Transport } from "../transports/transport.ts";
import { type GuardOptions, readChecks } from "./options.ts";

export type StatedCheck = CheckRequest & { settle?: boolean };

/** What to ask Weir about one request. */
export interface Call {
  transport: Transport;
  /** The checks as the options state them. */
  stated: StatedCheck[];
  /** The checks as they are sent. This is the same list, unless some may be corrected afterwards. */
  checks: CheckRequest[];
}

/** A promise only if one of the user's functions gave one, as each promise costs every request some time. */
type Soon<Value> = Value | Promise<Value>;

/** The functions run one after another in this order, so each can use what an earlier one left in the context. */
const NAMES = ["skip", "key", "policy", "cost", "plan", "anchor", "checks"] as const;
type Values = Partial<Record<(typeof NAMES)[number], unknown>>;

/** Returns the function that works out a request's call from the options. A request that is not counted has none. */
export function callsFrom<Context>(options: GuardOptions<Context>, countsAttempts: boolean) {
  const { transport } = options;
  const settle = "settle" in options && options.settle;
  const { skip, key, policy, cost, plan, anchor, checks }: Values = options;
  const stated = { skip, key, policy, cost, plan, anchor, checks };
  const computed = NAMES.filter((name) => typeof stated[name] === "function");
  // A binding from `ctx.exports` is a function too.
  const transportOf =
    typeof transport === "function" && !("fetch" in transport) ? transport : () => transport as Transport;

  function goOn(request: Request, context: Context, values: Values, at: number): Soon<Call | undefined> {
    if (values.skip) return undefined;
    const name = computed[at];
    if (name === undefined) {
      const asked = checks == null ? [checkOf(values, request)] : checksOf(values, request);
      if (settle) Object.assign(asked[0] as StatedCheck, { settle });
      if (asked.length === 0) return undefined;
      return { transport: transportOf(context), stated: asked, checks: withIds(asked, countsAttempts) };
    }
    const value = (stated[name] as (context: Context) => unknown)(context);
    if (isThenable(value))
      return Promise.resolve(value).then((due) => goOn(request, context, { ...values, [name]: due }, at + 1));
    values[name] = value;
    return goOn(request, context, values, at + 1);
  }

  return (request: Request, context: Context) => goOn(request, context, { ...stated, skip: false }, 0);
}

function checkOf({ policy, key, cost, plan, anchor }: Values, request: Request): CheckRequest {
  const check: Values = { policy, key: isKey(key) ? key : addressKeyOf(request), cost };
  // Weir reads a check faster without these fields.
  if (plan) check.plan = plan;
  if (anchor) check.anchor = anchor;
  return check as CheckRequest;
}

function checksOf(values: Values, request: Request): StatedCheck[] {
  return readChecks(values.checks, "checks").map(({ key, plan, anchor, ...own }) => {
    const inherited = {
      key: isKey(key) ? key : values.key,
      plan: plan || values.plan,
      anchor: anchor || values.anchor,
    };
    return { ...checkOf(inherited, request), ...own };
  });
}

/** Only a check that may be corrected gets an id, as that costs a written row and always asks the key's object. */
function withIds(stated: StatedCheck[], countsAttempts: boolean): CheckRequest[] {
  if (!countsAttempts && !stated.some(statesSettle)) return stated;
  return stated.map(({ settle, ...check }) =>
    settle || countsAttempts ? { ...check, id: check.id ?? crypto.randomUUID() } : check,
  );
}

const statesSettle = (check: StatedCheck) => "settle" in check;
const isKey = (key: unknown) => Boolean(key) || key === 0;
const isThenable = (value: unknown) => typeof (value as PromiseLike<unknown> | null)?.then === "function";

function addressKeyOf({ headers }: Request): string {
  const key = visitorKey(headers);
  if (key === addressKey(NO_ADDRESS)) logMissingAddress();
  return key;
}
