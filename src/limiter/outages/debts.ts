import type { BucketDecision, Check, Command } from "../../engine/protocol.ts";
import { bucketOf } from "../../rules/policy.ts";
import { type Host, newId } from "../host.ts";
import type { Lease } from "../leases/lease.ts";
import { nameOf } from "../leases/memory.ts";
import type { LocalCount } from "./local-count.ts";
import type { Payment } from "./payments.ts";

/** Past this many, a key's grants are added up without their ids, and failed calls are left to their callers. */
const MAX_DEBTS = 10_000;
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

/**
 * All that an isolate could not tell one key's object. It makes no calls: payments.ts does.
 *
 * A lease tells running totals, which cost the object no row of their own, but are charged when they arrive. What is
 * granted in an outage must be billed in the window of its time, however late, so it is kept as charges with ids.
 */
export class Debts {
  readonly leases = new Set<Lease>();
  /** These are in the order in which they arose. */
  commands: Debt[] = [];
  payment: Payment | undefined;

  get isEmpty(): boolean {
    return this.leases.size + this.commands.length === 0;
  }

  /** Notes a grant, with the decision that the isolate's own count gave on it. */
  owe(check: Check, { rate = check.rate, resetMs, periodMs }: BucketDecision, host: Host): Charge {
    const { cost } = check;
    const atMs = host.now();
    const id = this.commands.length < MAX_DEBTS ? check.id : undefined;
    const sum = id === undefined && this.commands.findLast((debt) => takesIn(debt, check, atMs));
    if (sum) {
      sum.command.cost += cost;
      return sum;
    }
    const debt: Charge = { command: { op: "charge", ...bucketOf(check), id: id ?? newId(host), cost, atMs } };
    const isWindow = rate?.algorithm === "fixed-window";
    const nextMinuteMs = (Math.floor(atMs / MINUTE_MS) + 1) * MINUTE_MS;
    if (id === undefined) debt.growsUntilMs = isWindow ? Math.min(atMs + resetMs, nextMinuteMs) : Infinity;
    // After its window, a debt may still be due from top-ups.
    if (isWindow) debt.endsAtMs = atMs + resetMs + periodMs;
    this.commands.push(debt);
    return debt;
  }

  /** Keeps a call that failed, in case its caller does not try again. */
  defer(command: Command): void {
    if (this.commands.length < MAX_DEBTS) this.commands.push({ command, endsAtMs: Infinity });
  }

  /** Takes permits that were given back off a debt. */
  refund({ command, growsUntilMs }: Charge, permits: number): void {
    const cost = Math.max(0, command.cost - permits);
    if (growsUntilMs) command.cost = cost;
    else
      this.defer({
        op: "settle",
        ...bucketOf(command),
        id: command.id as string,
        cost,
        unlessRepeated: true,
      });
  }

  /**
   * Drops what has stopped counting. A visitor who stayed within a limit of 600 a minute through an hour's outage must
   * not be charged 36,000 at its end, so only what the isolate's own count still holds is due.
   */
  dropLapsed(count: LocalCount | undefined, nowMs: number): void {
    const heldByBucket = new Map<string, number>();
    const isDue = (debt: Debt) => {
      if (debt.endsAtMs !== undefined) return nowMs < debt.endsAtMs;
      const { command, growsUntilMs } = debt as Charge;
      const held = heldByBucket.get(nameOf(command)) ?? count?.usedOf(command) ?? 0;
      if (growsUntilMs) command.cost = Math.min(command.cost, held);
      heldByBucket.set(nameOf(command), Math.max(0, held - command.cost));
      return held > 0;
    };
    this.commands = this.commands.toReversed().filter(isDue).reverse();
  }
}

function takesIn(debt: Debt, check: Check, nowMs: number): debt is Charge {
  const { policy, client, plan, anchor } = (debt as Charge).command;
  const isSameBucket = policy === check.policy && client === check.client;
  return nowMs < (debt.growsUntilMs ?? 0) && isSameBucket && plan === check.plan && anchor === check.anchor;
}
