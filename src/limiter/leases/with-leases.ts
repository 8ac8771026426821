import { COMMANDS } from "../../engine/execute.ts";
import type { BucketDecision, Check, Command, Reply } from "../../engine/protocol.ts";
import { ask, type Backend } from "../backend.ts";
import { isRefused } from "../decision.ts";
import type { Lease } from "./lease.ts";
import type { Memory } from "./memory.ts";
import { exchange, type LeaseContext, ridingWith, tell, tend, untilLent } from "./updates.ts";

const hasLease = ({ leaseMs, overdraft }: Check) => leaseMs !== undefined || overdraft !== undefined;

/** Only the object can tell an id that it has seen, keep a queue, or take a grant back. */
const needsNoObject = (check: Check) =>
  hasLease(check) && check.cost > 0 && check.id === undefined && !check.maxWaitMs && !check.provisional;

export interface LeasingBackend extends Backend {
  /** What any way of asking these checks tries first. It needs no promise, and changes no decision if it fails. */
  grant(checks: Check[]): BucketDecision[] | undefined;
}

/** Grants from this isolate's leases and overdrafts, with no round trip. Any other check passes through. */
export function withLeases(context: LeaseContext, memory: Memory): LeasingBackend {
  const { backend, host } = context;

  /** Grants all of the checks or none, whatever their keys. */
  function grant(checks: Check[]): BucketDecision[] | undefined {
    if (!checks.every(needsNoObject)) return undefined;
    const nowMs = host.now();
    if (checks.length === 1) return grantOne(checks[0] as Check, nowMs);
    const leases = checks.map((check) => memory.leaseOf(check));
    if (!leases.every((lease) => lease.covers(costAt(lease, leases, checks), nowMs))) return undefined;
    for (const [at, lease] of leases.entries())
      if (leases.indexOf(lease) === at) lease.grant(costAt(lease, leases, checks), nowMs);
    const decisions = leases.map((lease) => lease.estimate(nowMs));
    for (const lease of leases) tend(context, lease, nowMs);
    return decisions;
  }

  /** This is the usual case, and all that most requests ever run of the limiter. */
  function grantOne(check: Check, nowMs: number): BucketDecision[] | undefined {
    const lease = memory.leaseOf(check);
    if (!lease.covers(check.cost, nowMs)) return undefined;
    lease.grant(check.cost, nowMs);
    const decision = lease.estimate(nowMs);
    tend(context, lease, nowMs);
    return [decision];
  }

  function earmark(checks: Check[]): (() => void) | undefined {
    if (!checks.every(needsNoObject)) return undefined;
    const leases = checks.map((check) => memory.leaseOf(check));
    const add = (sign: number) => {
      for (const [at, lease] of leases.entries()) lease.earmarked += sign * (checks[at] as Check).cost;
    };
    add(1);
    if (leases.every((lease) => lease.covers(lease.earmarked, host.now()))) return () => add(-1);
    add(-1);
    return undefined;
  }

  /** Checks that a lease could have covered count towards the size of the next. */
  function noteMissed(checks: Check[]): undefined {
    if (checks.every(needsNoObject))
      for (const check of checks) memory.leaseOf(check).term?.noteCheck(check.cost, host.now());
  }

  /** Each lease's update rides on the call that its check has to make anyway. A peek carries none. */
  async function askObject(key: string, command: Command<"check">): Promise<Reply> {
    const { checks, peek } = command;
    const leases = checks.map((check) => (hasLease(check) ? memory.leaseOf(check) : undefined));
    const riders = peek ? [] : [...new Set(leases)].filter((lease) => lease !== undefined);
    const calls = riders.map((lease) => ridingWith(lease, costAt(lease, leases, checks), host.now()));
    const held = leases.map((lease) => lease?.held(host.now()) ?? 0);
    const { decisions } = await (peek ? ask(backend, key, command) : exchange(context, key, calls, command));
    // A burst's first permits were asked for before most of the burst had come.
    for (const { lease, update } of calls)
      if (update.renewal && lease.held(host.now()) > 0) tend(context, lease, host.now());
    const late = !peek && isRefused(checks, decisions) ? await grantLate(checks, riders) : undefined;
    return { decisions: late ?? decisions.map((decision, at) => withHeld(decision, held[at])) };
  }

  /** Permits that were lent while a call was away, or that its answer has overtaken, may be the reason for a refusal. */
  async function grantLate(checks: Check[], leases: Lease[]): Promise<BucketDecision[] | undefined> {
    const granted = grant(checks);
    if (granted || !checks.every(needsNoObject)) return granted;
    for (const lease of leases) await untilLent(context, lease);
    return grant(checks);
  }

  /** What reads or changes a key must find there what this isolate has granted. */
  function afterTelling(key: string, send: () => Promise<Reply>): Promise<Reply> {
    const telling = memory.untoldLeasesOf(key).map((lease) => tell(context, lease));
    if (telling.length === 0) return send();
    const told = Promise.all(telling);
    host.waitUntil(told);
    return told.then(send);
  }

  return {
    recall: backend.recall,
    earmark,
    grant,

    // The objects are asked next with checks that may be given back, and those would not be noted.
    grantTogether: (checks) => grant(checks) ?? noteMissed(checks),

    send(key, command) {
      if (command.op !== "check") {
        const { effect } = COMMANDS[command.op];
        if (command.op === "settle" || command.op === "charge")
          memory.findLease(key, command)?.spend(command.cost);
        if (effect === "counts") return backend.send(key, command);
        const send = () => backend.send(key, command);
        // A block must not wait behind the flood that it is meant to stop, and the count does not matter to it.
        const reply = command.op === "block" ? send() : afterTelling(key, send);
        return effect === "configures" ? reply.finally(() => memory.outdate(key)) : reply;
      }
      const { checks } = command;
      if (!checks.some(hasLease)) return backend.send(key, command);
      if (command.peek) return afterTelling(key, () => askObject(key, command));
      const decisions = grant(checks) ?? backend.recall?.(key, checks);
      if (decisions) return Promise.resolve({ decisions });
      noteMissed(checks);
      const reply = askObject(key, command);
      // The lease must hear the answer, even if the caller leaves.
      host.waitUntil(reply.catch(() => {}));
      return reply;
    },
  };
}

/** What the checks cost one lease together. `leases` has the lease of each. */
function costAt(lease: Lease, leases: (Lease | undefined)[], checks: Check[]): number {
  return checks.reduce((sum, { cost }, at) => (leases[at] === lease ? sum + cost : sum), 0);
}

/** What this isolate holds is not free at the object, but it remains for the callers here. */
function withHeld(decision: BucketDecision, held = 0): BucketDecision {
  if (held === 0 || decision.reason || decision.degraded) return decision;
  return { ...decision, remaining: decision.remaining + held, estimated: true };
}
