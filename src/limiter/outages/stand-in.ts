import { periodMsAt } from "../../algorithms/algorithms.ts";
import { hasSlots } from "../../algorithms/rate.ts";
import type { BucketDecision, Check, Command, Grant, LeaseUpdate, Reply } from "../../engine/protocol.ts";
import { unwrap } from "../../error.ts";
import type { NoAnswer } from "../backend.ts";
import { isRefused } from "../decision.ts";
import type { Host } from "../host.ts";
import { type Charge, Debts } from "./debts.ts";
import { Heard } from "./heard.ts";
import { LocalCounts } from "./local-counts.ts";

/** Nobody knows when the object will be back. */
const RETRY_AFTER_MS = 1000;
/** An object that stops answering within this time of refusing a key is taken to be flooded by that key. */
const FLOOD_MS = 10_000;

type LocalGrant = Grant & { debt?: Charge };

/** Decides in the place of objects that have failed, and keeps account of what it grants. An isolate has one. */
export class StandIn {
  readonly heard = new Heard();
  readonly local: LocalCounts;
  readonly debts: Debts;
  readonly #host: Host;

  constructor(host: Host) {
    this.#host = host;
    this.local = new LocalCounts(host, this.heard);
    this.debts = new Debts(host, this.local);
  }

  hear(key: string, command: Command, reply: Reply, askedAtSerial = this.heard.serial): void {
    this.heard.note(key, command, reply, askedAtSerial, this.#host.now());
    if (!this.debts.byKey.has(key)) this.local.end(key);
  }

  decide(key: string, { checks, peek, leaseUpdates }: Command<"check">, failure: NoAnswer): BucketDecision[] {
    // A flood must not be able to switch the limiter off.
    const isFlood =
      failure.isOverloaded || (failure.isTimeout && checks.some((check) => this.#wasRefused(check)));
    const refusal = isFlood ? "overloaded" : "unavailable";
    const isDenied = ({ onError }: Check) => isFlood || onError === "deny";
    const mayGrant = !peek && !checks.some((check) => isDenied(check) && !check.shadow);

    const counted = checks.filter(
      ({ onError, rate }) => onError === "local" || (onError === "allow" && !hasSlots(rate)),
    );
    for (const check of counted) this.local.begin(key, check, overdrawnOf(check, leaseUpdates));
    const command = {
      op: "check",
      checks: counted.map(asLocal),
      peek: !mayGrant,
      wantsGrants: true,
    } as const;
    const counts = counted.length > 0 ? unwrap(this.local.run(key, command)).decisions : [];
    const isGranted = mayGrant && !isRefused(command.checks, counts);

    return checks.map((check) => {
      const count = counts[counted.indexOf(check)];
      const isByCount = count && check.onError === "local" && (count.reason || !isFlood);
      const decision = isByCount ? count : this.#blindDecision(check, isDenied(check) ? refusal : undefined);
      const grant = count && isGranted && !decision.reason ? this.#grant(check, count) : undefined;
      return { ...decision, degraded: true, grant };
    });
  }

  /** The object has counted these grants already, at one time or the other. So they stand, unless `onError` denies. */
  keepPostponed({ checks }: Command<"postpone">): BucketDecision[] {
    return checks.map((check) => ({
      ...this.#blindDecision(check, check.onError === "deny" ? "unavailable" : undefined),
      degraded: true,
    }));
  }

  /** Takes in grants that were made here. */
  release(key: string, command: Command<"handIn">): Reply<"handIn"> {
    for (const { debt, permits } of command.refund as LocalGrant[])
      if (debt) this.debts.refund(key, debt, permits);
    return unwrap(this.local.run(key, command));
  }

  /** Keeps a command that failed for the object, if it is one that counts once however often it arrives. */
  defer(key: string, command: Command, wasSent: boolean): void {
    const isCharge = command.op === "charge" && command.id !== undefined;
    // A settle that only lets go of one holder would let go of another if it arrived twice.
    const isSettle = command.op === "settle" && !(wasSent && command.unlessRepeated);
    if (isCharge || isSettle) {
      const deferred = isCharge ? { ...command, atMs: this.#host.now() } : command;
      this.local.begin(key, deferred);
      this.local.run(key, deferred);
      this.debts.defer(key, deferred);
    } else if (command.op === "updateLeases") {
      // A tab tells of its overdraft by itself, and would not know that it had been told here.
      const handIns = command.leaseUpdates.filter(({ renewal }) => renewal?.wanted === 0);
      const leaseUpdates = handIns.map(({ overdrawn: _overdrawn, ...handIn }) => handIn);
      if (leaseUpdates.length > 0) this.debts.defer(key, { op: "updateLeases", leaseUpdates });
    }
  }

  #grant(check: Check, count: BucketDecision): LocalGrant {
    const { policy, client = "", cost: permits, rate, id } = check;
    // Under "allow", a check that the count refuses is granted all the same, and can be given back to its debt alone.
    const grant = count.grant ?? {
      policy,
      client,
      permits,
      bucketUid: 0,
      dueAtMs: 0,
      takenAtMs: 0,
      rateChanges: 0,
    };
    const isOwed = !hasSlots(count.rate ?? rate) && (permits > 0 || id !== undefined);
    return { ...grant, local: true, debt: isOwed ? this.debts.owe(check, count) : undefined };
  }

  #wasRefused(check: Check): boolean {
    const refusedAtMs = this.heard.of(check.key, check)?.refusedAtMs ?? -Infinity;
    return !check.shadow && !hasSlots(check.rate) && this.#host.now() < refusedAtMs + FLOOD_MS;
  }

  /** A decision that knows nothing of the bucket, and so says that no permits remain. */
  #blindDecision({ rate, id }: Check, reason: BucketDecision["reason"]): BucketDecision {
    const [limit, periodMs] = rate ? [rate.limit, periodMsAt(rate, this.#host.now())] : [0, 0];
    return {
      reason,
      limit,
      periodMs,
      used: 0,
      remaining: 0,
      resetMs: 0,
      retryAfterMs: reason ? RETRY_AFTER_MS : 0,
      waitMs: 0,
      ...(hasSlots(rate) && { id, unit: "concurrent-requests" }),
    };
  }
}

/** Starting a block is left to the object. Under "allow" a check is counted like a shadow one, and refuses nobody. */
function asLocal(check: Check): Check {
  const local = { ...check, blockForMs: undefined };
  return check.onError === "allow" ? { ...local, shadow: true, maxWaitMs: undefined } : local;
}

function overdrawnOf({ policy, client }: Check, leaseUpdates: LeaseUpdate[] = []): number {
  const statement = leaseUpdates.find((one) => one.policy === policy && one.client === client);
  return (statement?.overdrawn ?? 0) - (statement?.counted ?? 0);
}
