import type {
  Decision,
  GetRateAnswer,
  JointDecision,
  KeyReport,
  ListOverridesAnswer,
  PauseAnswer,
  ReleaseAnswer,
  RenewAnswer,
  SetRateAnswer,
  SettleAnswer,
  TopUpAnswer,
} from "./answers.ts";
import type { ExplainAnswer, ExplainRequest } from "./explain.ts";
import type { GetConfigAnswer } from "./get-config.ts";
import type {
  BanRequest,
  BansAnswer,
  BrakeAnswer,
  BrakeRequest,
  StatsAnswer,
  StatsRequest,
  UnbanRequest,
} from "./monitor.ts";
import type {
  BlockRequest,
  ChargeRequest,
  CheckAllRequest,
  CheckRequest,
  GetRateRequest,
  InspectRequest,
  KeyAndPolicyRequest,
  ListOverridesRequest,
  PauseRequest,
  SetPlanRequest,
  SetRateRequest,
  SettleRequest,
  SlotRequest,
  TopUpRequest,
  UnblockRequest,
} from "./requests.ts";
import type { ChangesAnswer, SetPolicyRequest } from "./set-policy.ts";

/** What the API token opens. Each method validates its request, and throws a `WeirError` when it fails. */
export interface Operations {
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
  check(request: CheckRequest): Promise<Decision>;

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
  checkAll(request: CheckAllRequest): Promise<JointDecision>;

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
  acquire(request: CheckRequest, signal?: AbortSignal): Promise<Decision>;

  /**
   * Tells whether `check` would grant, and spends and stores nothing. Use it to show a quota. Another caller may take
   * the permits at any moment, so guard the work itself with `check`.
   *
   * @example
   * ```ts
   * const { remaining, resetMs } = await weir.peek({ policy: "api", key: user.id });
   * ```
   */
  peek(request: CheckRequest): Promise<Decision>;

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
  settle(request: SettleRequest): Promise<SettleAnswer>;

  /**
   * Takes permits for work that is already done, even into debt. Use it when nothing could be estimated beforehand. An
   * `id` makes it safe to repeat.
   *
   * @example
   * ```ts
   * const { used } = await weir.charge({ policy: "tokens", key: user.id, cost: 1250, id: "completion-81" });
   * ```
   */
  charge(request: ChargeRequest): Promise<Decision>;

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
  release(request: SlotRequest): Promise<ReleaseAnswer>;

  /**
   * Holds a slot for another `maxHold` from now. A slot that has run out is not taken again.
   *
   * @example
   * ```ts
   * const { renewed } = await weir.renew({ policy: "streams", key: user.id, id: "export-7" });
   * ```
   */
  renew(request: SlotRequest): Promise<RenewAnswer>;

  /**
   * Lets nothing go ahead under a policy for a time, not even those who are waiting already. They follow afterwards, in
   * order. Use it when a vendor answers 429. On a configured policy, only an admin or an embedded limiter may do this.
   *
   * @example
   * ```ts
   * await weir.pause({ policy: "vendor", key: "all", duration: "5s" });
   * ```
   */
  pause(request: PauseRequest): Promise<PauseAnswer>;

  /**
   * Stores a rate for one key, which wins over the policy's. Use it to give one customer another limit without a
   * deploy. A `null` rate clears it. On a configured policy, only an admin or an embedded limiter may do this.
   *
   * @example
   * ```ts
   * await weir.setRate({ policy: "api", key: user.id, rate: { limit: 1000, period: "1m" }, duration: "30d" });
   * ```
   */
  setRate(request: SetRateRequest): Promise<SetRateAnswer>;

  /**
   * Reads the rate in force for one key: the stored one, or else the policy's, or else `null`. For what is left of it,
   * use `peek`.
   *
   * @example
   * ```ts
   * const { rate } = await weir.getRate({ policy: "api", key: user.id });
   * ```
   */
  getRate(request: GetRateRequest): Promise<GetRateAnswer>;
}

/** What the admin token also opens, for one key. */
export interface KeyAdminOperations {
  /**
   * Refuses a key's checks for a time, under one policy or by default under all. Use it to suspend an account. To turn
   * an address away from the whole proxied site, use `ban`.
   *
   * @example
   * ```ts
   * await weir.block({ key: user.id, duration: "1d" });
   * ```
   */
  block(request: BlockRequest): Promise<KeyReport>;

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
  unblock(request: UnblockRequest): Promise<KeyReport>;

  /**
   * Forgets a key's usage, ids and blocks, under one policy or by default under all. Use it to give somebody a fresh
   * start. Stored rates, plans and top-ups stay.
   *
   * @example
   * ```ts
   * await weir.reset({ key: user.id, policy: "logins" });
   * ```
   */
  reset(request: KeyAndPolicyRequest): Promise<KeyReport>;

  /**
   * Reads a key's buckets and overrides. Use it to find out why a key is refused. Full buckets are left out.
   *
   * @example
   * ```ts
   * const { buckets, blocks } = await weir.inspect({ key: "ip:192.0.2.7" });
   * ```
   */
  inspect(request: InspectRequest): Promise<KeyReport>;

  /**
   * Stores a key's plan, and the anchor from which its fixed windows count. Usage carries over. A field that is left out
   * stays as it is. `null` clears a field, or ends its trial and brings back what that interrupted.
   *
   * @example
   * ```ts
   * await weir.setPlan({ key: user.id, plan: "pro", anchor: "2026-01-31" });
   * ```
   */
  setPlan(request: SetPlanRequest): Promise<KeyReport>;

  /**
   * Gives a key extra permits, which are spent once the policy's own are gone and outlast windows and plans. Pass the
   * payment's `id`, so that a webhook which comes twice adds them once.
   *
   * @example
   * ```ts
   * const { added } = await weir.topUp({ policy: "quota", key: user.id, permits: 1000, id: "payment-42" });
   * ```
   */
  topUp(request: TopUpRequest): Promise<TopUpAnswer>;

  /**
   * Lists the keys that have a stored rate, a plan, a top-up or an admin's block, a page at a time. A page may be short
   * or empty, so go on until `cursor` is `null`.
   *
   * @example
   * ```ts
   * const { keys, cursor } = await weir.listOverrides({ policy: "quota" });
   * ```
   */
  listOverrides(request?: ListOverridesRequest): Promise<ListOverridesAnswer>;
}

/** What the admin token also opens, for the traffic as a whole. */
export interface MonitorOperations {
  /**
   * Reads recent traffic, by default that of the last 15 minutes, with the controls in force. Use it to see who is
   * being refused. The counts are approximate, so do not bill by them.
   *
   * @example
   * ```ts
   * const { totals, topRefused } = await weir.stats({ duration: "1h" });
   * ```
   */
  stats(request?: StatsRequest): Promise<StatsAnswer>;
}

/** What an admin can put in force for everybody, without a deploy. */
export interface ControlOperations {
  /**
   * Has the proxy answer 403 to an address or a range for a time. Use it when one client floods the site. It holds
   * everywhere within seconds. Checks through the API are not affected, so use `block` for those.
   *
   * @example
   * ```ts
   * await weir.ban({ address: "203.0.113.0/24", duration: "1h" });
   * ```
   */
  ban(request: BanRequest): Promise<BansAnswer>;

  /**
   * Lifts the ban on exactly this address or range. It does not cut an address out of a wider ban.
   *
   * @example
   * ```ts
   * await weir.unban({ address: "203.0.113.0/24" });
   * ```
   */
  unban(request: UnbanRequest): Promise<BansAnswer>;

  /**
   * Puts one limit on all proxied traffic, by default for an hour. Use it when the load comes from too many addresses
   * to ban. A `null` rate releases it.
   *
   * @example
   * ```ts
   * await weir.brake({ rate: { limit: 200, period: "1s" }, duration: "30m" });
   * ```
   */
  brake(request: BrakeRequest): Promise<BrakeAnswer>;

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
  setPolicy(request: SetPolicyRequest): Promise<ChangesAnswer>;
}

/** Everything that the admin token opens. */
export interface AdminOperations
  extends Operations,
    KeyAdminOperations,
    MonitorOperations,
    ControlOperations {
  /**
   * Tells what the proxy would do with a request now, and sends and spends nothing. Use it to try out rules, to see
   * what refuses a customer, or to learn the key that `inspect` and `block` need.
   *
   * @example
   * ```ts
   * const { outcome, matches } = await weir.explain({ url: "/login", method: "POST", ip: "192.0.2.7" });
   * ```
   */
  explain(request: ExplainRequest): Promise<ExplainAnswer>;

  /**
   * Reads the configured policies and rules, and the changes in force. Use it to confirm what a deploy changed. For a rate stored for one key, use
   * `getRate`.
   *
   * @example
   * ```ts
   * const { policies, rules } = await weir.getConfig();
   * ```
   */
  getConfig(request?: Record<string, never>): Promise<GetConfigAnswer>;
}
