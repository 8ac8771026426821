import * as v from "valibot";
import type { PartialRate, Rate } from "../algorithms/rate.ts";
import { lifetime } from "../config/duration.ts";
import { readWith } from "../config/parse.ts";
import { policyName } from "../config/policy.ts";
import { policyChange } from "../config/policy-change.ts";
import { partialRate, readRate } from "../config/rate.ts";
import { fields, text } from "../config/values.ts";
import { Invalid } from "../invalid.ts";
import { formatRange, readRange } from "../rules/address.ts";
import { explainRequest } from "./explain.ts";
import { bareAddress, statsRequest } from "./monitor.ts";

const address = v.pipe(
  text("an address or a CIDR range"),
  readWith((typed) => formatRange(readRange(bareAddress(typed)))),
);

function readBrakeRate(partial: PartialRate): Rate {
  if (partial.scope === "per-client") throw new Invalid("the brake is one limit on all traffic", "scope");
  if (partial.algorithm === "concurrency")
    throw new Invalid("the brake is a rate, and has no slots", "algorithm");
  // A sliding window, as a full token bucket would let twice the rate through in the first second.
  return readRate(partial, "sliding-window");
}

const brakeRate = v.pipe(partialRate, readWith(readBrakeRate));

/** What the admin token also opens for the site as a whole. Only the Weir Worker has these. */
export const SITE_REQUESTS = {
  /**
   * Tells what the proxy would do with a request now, and sends and spends nothing. Use it to try out rules, to see
   * what refuses a customer, or to learn the key that `inspect` and `block` need.
   *
   * @example
   * ```ts
   * const { outcome, matches } = await weir.explain({ url: "/login", method: "POST", ip: "192.0.2.7" });
   * ```
   */
  explain: explainRequest,

  /**
   * Reads the configured policies and rules, and the changes in force. Use it to confirm what a deploy changed. For
   * a rate stored for one key, use `getRate`.
   *
   * @example
   * ```ts
   * const { policies, rules } = await weir.getConfig();
   * ```
   */
  getConfig: fields({}),

  /**
   * Reads recent traffic, by default that of the last 15 minutes, with the controls in force. Use it to see who is
   * being refused. The counts are approximate, so do not bill by them.
   *
   * @example
   * ```ts
   * const { totals, topRefused } = await weir.stats({ duration: "1h" });
   * ```
   */
  stats: statsRequest,

  /**
   * Has the proxy answer 403 to an address or a range for a time. Use it when one visitor floods the site. It holds
   * everywhere within seconds. Checks through the API are not affected, so use `block` for those.
   *
   * @example
   * ```ts
   * await weir.ban({ address: "203.0.113.0/24", duration: "1h" });
   * ```
   */
  ban: fields({ address, duration: lifetime }),

  /**
   * Lifts the ban on exactly this address or range. It does not cut an address out of a wider ban.
   *
   * @example
   * ```ts
   * await weir.unban({ address: "203.0.113.0/24" });
   * ```
   */
  unban: fields({ address }),

  /**
   * Puts one limit on all proxied traffic, by default for an hour. Use it when the load comes from too many addresses
   * to ban. A `null` rate releases it.
   *
   * @example
   * ```ts
   * await weir.brake({ rate: { limit: 200, period: "1s" }, duration: "30m" });
   * ```
   */
  brake: fields({ rate: v.nullable(brakeRate), duration: v.optional(lifetime, "1h") }),

  /**
   * Changes a configured policy for every key, by default for a day. Use it when a limit is wrong and a deploy would take
   * too long. `change` has rate fields or `shadow`, and is laid over the change in force. `null` ends a field, or the whole
   * change. For one key, use `setRate`.
   *
   * @example
   * ```ts
   * await weir.setPolicy({ policy: "api", change: { limit: 500 }, duration: "6h" });
   * ```
   */
  setPolicy: fields({ policy: policyName, change: v.nullable(policyChange), duration: v.optional(lifetime) }),
};
