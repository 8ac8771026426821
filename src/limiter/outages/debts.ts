import type { BucketDecision, BucketRef, Check, Command } from "../../engine/protocol.ts";
import { bucketOf } from "../../rules/policy.ts";
import { BoundedMap } from "../bounded-map.ts";
import { type Host, newId } from "../host.ts";
import type { LocalCounts } from "./local-counts.ts";

const MAX_KEYS = 10_000;
/** Past this many, a key's grants are added up without their ids, and failed calls are left to their callers. */
const MAX_DEBTS_PER_KEY = 10_000;
/** The object may know of a billing day that this isolate does not, so a sum never spans more than one minute. */
const MINUTE_MS = 60_000;

/** A command that the key's object has yet to carry out. It can be sent any number of times. */
export interface Debt<Due extends Command = Command> {
  command: Due;
  /** Grants that have no id of their own are added up in one charge, until this time or until it is first sent. */
  growsUntilMs?: number;
  /** It is due until this time. A charge that has none is due until its bucket has refilled. */
  endsAtMs?: number;
}

export type Charge = Debt<Command<"charge">>;

const isCharge = (debt: Debt): debt is Charge => debt.command.op === "charge";

/** What an isolate has granted while objects were failing, in order. It makes no calls: payer.ts does. */
export class Debts {
  readonly byKey = new BoundedMap<string, Debt[]>(MAX_KEYS);
  readonly #host: Host;
  readonly #local: LocalCounts;

  constructor(host: Host, local: LocalCounts) {
    this.#host = host;
    this.#local = local;
  }

  /** Notes a grant, with the decision that the isolate's own count gave on it. */
  owe(check: Check, decision: BucketDecision): Charge {
    const { key, cost } = check;
    const atMs = this.#host.now();
    const debts = this.byKey.get(key) ?? [];
    const id = debts.length < MAX_DEBTS_PER_KEY ? check.id : undefined;
    const sum =
      id === undefined
        ? debts.findLast((debt): debt is Charge => isCharge(debt) && takesIn(debt, check, atMs))
        : undefined;
    if (sum) {
      sum.command.cost += cost;
      return sum;
    }
    const debt: Charge = {
      command: { op: "charge", ...bucketOf(check), id: id ?? newId(this.#host), cost, atMs },
    };
    const isWindow = (decision.rate ?? check.rate)?.algorithm === "fixed-window";
    const nextMinuteMs = (Math.floor(atMs / MINUTE_MS) + 1) * MINUTE_MS;
    if (id === undefined)
      debt.growsUntilMs = isWindow ? Math.min(atMs + decision.resetMs, nextMinuteMs) : Infinity;
    // After its window, a debt may still be due from top-ups.
    if (isWindow) debt.endsAtMs = atMs + decision.resetMs + decision.periodMs;
    this.byKey.set(key, debts);
    debts.push(debt);
    return debt;
  }

  /** Keeps a call that failed, in case its caller does not try again. */
  defer(key: string, command: Command): void {
    const debts = this.byKey.get(key) ?? [];
    this.byKey.set(key, debts);
    if (debts.length < MAX_DEBTS_PER_KEY) debts.push({ command, endsAtMs: Infinity });
  }

  /** Takes permits that were given back off a debt. */
  refund(key: string, { command, growsUntilMs }: Charge, permits: number): void {
    const cost = Math.max(0, command.cost - permits);
    if (growsUntilMs) command.cost = cost;
    else
      this.defer(key, {
        op: "settle",
        ...bucketOf(command),
        id: command.id as string,
        cost,
        unlessRepeated: true,
      });
  }

  /**
   * Drops what has stopped counting, and returns the rest. A visitor who stayed within a limit of 600 a minute through
   * an hour's outage must not be charged 36,000 at its end, so only what the isolate's own count still holds is due.
   */
  due(key: string): Debt[] {
    const nowMs = this.#host.now();
    const heldByBucket = new Map<string, number>();
    const isDue = (debt: Debt) => {
      if (debt.endsAtMs !== undefined) return nowMs < debt.endsAtMs;
      const { command, growsUntilMs } = debt as Charge;
      const name = JSON.stringify([command.policy, command.client]);
      const held = heldByBucket.get(name) ?? this.#usedHere(key, command);
      if (growsUntilMs) command.cost = Math.min(command.cost, held);
      heldByBucket.set(name, Math.max(0, held - command.cost));
      return held > 0;
    };
    return this.#keep(key, (this.byKey.get(key) ?? []).toReversed().filter(isDue).reverse());
  }

  /** Returns the debts that remain. */
  drop(key: string, paid: Debt[]): Debt[] {
    const gone = new Set(paid);
    return this.#keep(key, this.byKey.get(key)?.filter((debt) => !gone.has(debt)) ?? []);
  }

  /** The key goes to the back of the line, so that one object that stays down holds up no other. */
  #keep(key: string, debts: Debt[]): Debt[] {
    if (debts.length > 0) this.byKey.set(key, debts);
    else this.byKey.delete(key);
    return debts;
  }

  #usedHere(key: string, bucket: BucketRef): number {
    const figures = this.#local.run(key, { op: "charge", ...bucketOf(bucket), cost: 0 });
    return "error" in figures ? 0 : (figures.used ?? 0);
  }
}

function takesIn({ command, growsUntilMs = 0 }: Charge, check: Check, nowMs: number): boolean {
  const { policy, client, plan, anchor } = command;
  const isSameBucket = policy === check.policy && client === check.client;
  return nowMs < growsUntilMs && isSameBucket && plan === check.plan && anchor === check.anchor;
}
