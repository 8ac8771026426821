import * as v from "valibot";
import { MAX_PERMITS } from "../bounds.ts";
import { anchor, instant } from "../config/calendar.ts";
import { lifetime } from "../config/duration.ts";
import { planName, policyName } from "../config/policy.ts";
import { choice, fields, scalar, text, tidied, tidyNumber, wholeNumber } from "../config/values.ts";
import { forever, label, policy, yesOrNo } from "./requests.ts";

/** With no policy, a change is made under all of them. */
const target = { key: label, policy: v.optional(policyName) };
const only = v.optional(choice(["block", "lockout", "pause"]));
const permits = tidied(wholeNumber(1, MAX_PERMITS), tidyNumber);
const cursor = v.pipe(
  v.nullish(label),
  v.transform((cursor) => cursor ?? undefined),
);

const usageCursor = scalar(text, "the cursor of an earlier page, as it was given", (_typed, input) => {
  const [, atMs, key] = /^(\d{1,15})\/(.+)$/s.exec(input) ?? [];
  return v.is(label, key) ? { atMs: Number(atMs), key: String(key) } : undefined;
});

/** What the admin token also opens for one key. An embedded limiter has these too. */
export const KEY_ADMIN_REQUESTS = {
  /**
   * Refuses a key's checks for a time, under one policy or by default under all. Use it to suspend an account. To turn
   * an address away from the whole proxied site, use `ban`.
   *
   * @example
   * ```ts
   * await weir.block({ key: user.id, duration: "1d" });
   * ```
   */
  block: fields({ ...target, duration: lifetime }),

  /**
   * Lifts a key's blocks and pauses, and keeps its usage. A block on all policies is lifted only by naming no policy.
   * `only` lifts a single one. To let somebody in whom `blockFor` has locked out, pass `only: "lockout"`, which forgets
   * that bucket's usage too.
   *
   * @example
   * ```ts
   * await weir.unblock({ key: user.id });
   * ```
   */
  unblock: fields({ ...target, only, client: v.optional(label) }),

  /**
   * Forgets a key's usage, ids and blocks, under one policy or by default under all. Use it to give somebody a fresh
   * start. Stored rates, plans and top-ups stay.
   *
   * @example
   * ```ts
   * await weir.reset({ key: user.id, policy: "logins" });
   * ```
   */
  reset: fields(target),

  /**
   * Reads a key's buckets and overrides. Use it to find out why a key is refused. Full buckets are left out.
   *
   * @example
   * ```ts
   * const { buckets, blocks } = await weir.inspect({ key: "ip:192.0.2.7" });
   * ```
   */
  inspect: fields({ key: label, suggest: yesOrNo }),

  /**
   * Stores a key's plan, and the anchor from which its fixed windows count. Usage carries over. A field that is left out
   * stays as it is. `null` clears a field, or ends its trial and brings back what that interrupted.
   *
   * @example
   * ```ts
   * await weir.setPlan({ key: user.id, plan: "pro", anchor: "2026-01-31" });
   * ```
   */
  setPlan: fields({ key: label, plan: v.nullish(planName), anchor: v.nullish(anchor), duration: forever }),

  /**
   * Gives a key extra permits, which are spent once the policy's own are gone and outlast windows and plans. Pass the
   * payment's `id`, so that a webhook which comes twice adds them once.
   *
   * @example
   * ```ts
   * const { added } = await weir.topUp({ policy: "quota", key: user.id, permits: 1000, id: "payment-42" });
   * ```
   */
  topUp: fields({ policy, key: label, permits, id: v.optional(label), duration: forever }),

  /**
   * Takes back what is left of a top-up, as when its payment is refunded. What it has paid for stays paid. It is safe to
   * repeat, and a `topUp` with that `id` adds nothing afterwards.
   *
   * @example
   * ```ts
   * const { revoked } = await weir.revokeTopUp({ policy: "quota", key: user.id, id: "payment-42" });
   * ```
   */
  revokeTopUp: fields({ policy, key: label, id: label }),

  /**
   * Lists every key that used anything under a policy with `history`, each in its own window around `at`. A page may be
   * short or empty, so go on until `cursor` is `null`.
   *
   * @example
   * ```ts
   * const { keys, cursor } = await weir.listUsage({ policy: "quota", at: "2026-01-15" });
   * ```
   */
  listUsage: fields({ policy, at: v.optional(instant), cursor: v.nullish(usageCursor) }),

  /**
   * Lists the keys that have a stored rate, a plan, a top-up or an admin's block, a page at a time. A page may be short
   * or empty, so go on until `cursor` is `null`.
   *
   * @example
   * ```ts
   * const { keys, cursor } = await weir.listOverrides({ policy: "quota" });
   * ```
   */
  listOverrides: fields({ policy: v.optional(policyName), cursor }),
};
