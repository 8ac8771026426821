import * as v from "valibot";
import { MAX_CHECKS_PER_CALL, MAX_PERIOD_MS } from "../bounds.ts";
import { duration } from "../config/duration.ts";
import { expected } from "../config/parse.ts";
import { partialRate } from "../config/rate.ts";
import { fields } from "../config/values.ts";
import {
  acquireRequest,
  checkRequest,
  cost,
  forever,
  label,
  planAndAnchor,
  policy,
  yesOrNo,
} from "./requests.ts";

const checkCount = (issue: { received: string }) =>
  `expected 1 to ${MAX_CHECKS_PER_CALL} checks, got ${issue.received}`;
const checks = v.pipe(
  v.array(checkRequest, expected("a list of checks")),
  v.minLength(1, checkCount),
  v.maxLength(MAX_CHECKS_PER_CALL, checkCount),
);

const bucket = { policy, key: label, client: v.optional(label) };
const slotRequest = fields({ ...bucket, id: label });

/** What the API token opens. */
export const API_REQUESTS = {
  /**
   * Decides at once, and spends the permits if it grants them. Use it to refuse what exceeds a limit. To slow work down
   * instead, use `acquire`. With `maxWaitMs`, a grant may be a reservation: its `waitMs` is above 0, and the caller
   * must wait that long.
   *
   * @example
   * ```ts
   * const { allowed, retryAfterMs } = await weir.check({ policy: "api", key: user.id });
   * ```
   */
  check: checkRequest,

  /**
   * Grants all of up to 16 checks, or none. Use it when one action falls under several limits, so that a refusal by one
   * spends nothing of the others. Go by the outer `allowed`.
   *
   * Keys are asked in turn. `parallel: true` asks them in one round trip, but a refusal then shields no later key.
   *
   * @example
   * ```ts
   * const { allowed } = await weir.checkAll({
   *   checks: [
   *     { policy: "requests", key: user.id },
   *     { policy: "tokens", key: user.id, cost: 1200 },
   *   ],
   * });
   * ```
   */
  checkAll: fields({ checks, parallel: yesOrNo }),

  /**
   * Reserves the permits, and resolves once they are due. Use it to slow work down instead of refusing it. If the wait
   * would pass `maxWaitMs`, 30,000 by default, it resolves with a refusal at once. An abort gives the permits back, and
   * rejects with the signal's reason.
   *
   * @example
   * ```ts
   * const { allowed } = await weir.acquire({ policy: "vendor", key: "all", maxWaitMs: 5000 }, signal);
   * ```
   */
  acquire: acquireRequest,

  /**
   * Tells whether `check` would grant, and spends and stores nothing. Use it to show a quota. Another caller may take
   * the permits at any moment, so guard the work itself with `check`.
   *
   * @example
   * ```ts
   * const { remaining, resetMs } = await weir.peek({ policy: "api", key: user.id });
   * ```
   */
  peek: checkRequest,

  /**
   * Corrects the check that had this `id` to its true cost, once. Use it when the cost is known only after the work. A
   * cost of 0 undoes the check. With `unlessRepeated`, nothing changes if another call has repeated the `id`, as that
   * call may be using the permits. The client's `acquire` sets it when a wait under your own `id` is aborted.
   *
   * @example
   * ```ts
   * const job = { policy: "tokens", key: user.id, id: crypto.randomUUID() };
   * if ((await weir.check({ ...job, cost: 4000 })).allowed) {
   *   // The work turns out to take 1,250 tokens.
   *   await weir.settle({ ...job, cost: 1250 });
   * }
   * ```
   */
  settle: fields({ ...bucket, id: label, cost, unlessRepeated: yesOrNo, ...planAndAnchor }),

  /**
   * Takes permits for work that is already done, even into debt. Use it when nothing could be estimated beforehand. An
   * `id` makes it safe to repeat.
   *
   * @example
   * ```ts
   * const { used } = await weir.charge({ policy: "tokens", key: user.id, cost: 1250, id: "completion-81" });
   * ```
   */
  charge: fields({ ...bucket, cost, id: v.optional(label), ...planAndAnchor }),

  /**
   * Ends the slot that a check took under a limit on concurrency. It is safe to repeat. The client's `withSlot` takes,
   * renews and releases a slot for you.
   *
   * @example
   * ```ts
   * const slot = { policy: "streams", key: user.id, id: crypto.randomUUID() };
   * if ((await weir.check(slot)).allowed) {
   *   // The work is done here.
   *   await weir.release(slot);
   * }
   * ```
   */
  release: slotRequest,

  /**
   * Holds a slot for another `maxHold` from now. A slot that has run out is not taken again.
   *
   * @example
   * ```ts
   * const { renewed } = await weir.renew({ policy: "streams", key: user.id, id: "export-7" });
   * ```
   */
  renew: slotRequest,

  /**
   * Lets nothing go ahead under a policy for a time, not even those who are waiting already. They follow afterwards, in
   * order. Use it when a vendor answers 429. On a configured policy, only an admin or an embedded limiter may do this.
   *
   * @example
   * ```ts
   * await weir.pause({ policy: "vendor", key: "all", duration: "5s" });
   * ```
   */
  pause: fields({ policy, key: label, duration: duration(0, MAX_PERIOD_MS) }),

  /**
   * Stores a rate for one key, which wins over the policy's. Use it to give one customer another limit without a
   * deploy. A `null` rate clears it. On a configured policy, only an admin or an embedded limiter may do this.
   *
   * @example
   * ```ts
   * await weir.setRate({ policy: "api", key: user.id, rate: { limit: 1000, period: "1m" }, duration: "30d" });
   * ```
   */
  setRate: fields({
    policy,
    key: label,
    rate: v.nullable(partialRate),
    ifAbsent: yesOrNo,
    reset: yesOrNo,
    duration: forever,
  }),

  /**
   * Reads the rate in force for one key: the stored one, or else the policy's, or else `null`. For what is left of it,
   * use `peek`.
   *
   * @example
   * ```ts
   * const { rate } = await weir.getRate({ policy: "api", key: user.id });
   * ```
   */
  getRate: fields({ policy, key: label, ...planAndAnchor }),

  /**
   * Reads what a key has used of a fixed window, its top-ups, and under `history` its past windows. Use it for a
   * customer's billing page. To bill all customers, use `listUsage`.
   *
   * @example
   * ```ts
   * const { used, limit, endsAtMs, history } = await weir.usage({ policy: "quota", key: user.id });
   * ```
   */
  usage: fields({ ...bucket, ...planAndAnchor }),
};
