import { COMMANDS } from "../../engine/execute.ts";
import type { Check, Command, Reply, Verdict } from "../../engine/protocol.ts";
import { ask, type Backend } from "../backend.ts";
import { isRefused } from "../decision.ts";
import type { Host } from "../host.ts";
import { type Outcome, Reconciler } from "./reconciler.ts";
import type { Tab } from "./tab.ts";
import { Tabs } from "./tabs.ts";

const hasTab = ({ leaseMs, overdraft }: Check) => leaseMs !== undefined || overdraft !== undefined;

/** Only the object can tell an id that it has seen, keep a queue, or take a grant back. */
const needsNoObject = (check: Check) =>
  hasTab(check) && check.cost > 0 && check.id === undefined && !check.maxWaitMs && !check.provisional;

/** Grants from this isolate's leases and overdrafts, with no round trip. Any other check passes through. */
export function withLeases(backend: Backend, host: Host, tabs = new Tabs(host.random)): Backend {
  const reconciler = new Reconciler(backend, host, tabs);

  function costsByTab(checks: Check[]): Map<Tab, number> {
    const costs = new Map<Tab, number>();
    for (const check of checks) {
      const tab = hasTab(check) && tabs.of(check);
      if (tab) costs.set(tab, (costs.get(tab) ?? 0) + check.cost);
    }
    return costs;
  }

  function noteDemand(checks: Check[]): void {
    for (const [tab, cost] of costsByTab(checks)) tab.demand.note(cost, host.now());
  }

  /** Grants all of the checks or none, whatever their keys. */
  function grant(checks: Check[]): Verdict[] | undefined {
    if (!checks.every(needsNoObject)) return undefined;
    const nowMs = host.now();
    const costs = costsByTab(checks);
    for (const [tab, cost] of costs) if (!tab.covers(cost, nowMs)) return undefined;
    for (const [tab, cost] of costs) tab.grant(cost, nowMs);
    const verdicts =
      checks.length === 1
        ? [(costs.keys().next().value as Tab).estimate(nowMs)]
        : checks.map((check) => tabs.of(check).estimate(nowMs));
    for (const tab of costs.keys()) reconciler.tend(tab, nowMs);
    return verdicts;
  }

  /** Each bucket's statement rides on the call that its check has to make anyway. */
  async function askObject(key: string, command: Command<"check">): Promise<Reply> {
    const { claims } = command;
    const exchanges = Array.from(costsByTab(claims), ([tab, cost]) => reconciler.open(tab, cost));
    const statements = exchanges.map(({ statement }) => statement);
    const closeAll = (reply?: Reply<"check">) => {
      for (const [at, exchange] of exchanges.entries())
        reconciler.close(exchange, outcomeOf(claims, reply, at));
    };
    const reply = await ask(backend, key, { ...command, statements }).catch((error) => {
      closeAll();
      throw error;
    });
    closeAll(reply);
    // A lease may have come while this call was away, and be the very reason for its refusal.
    return { verdicts: (isRefused(claims, reply.verdicts) && grant(claims)) || withHeld(claims, reply) };
  }

  /** What this isolate holds is not free at the object, but it remains for the callers here. */
  function withHeld(checks: Check[], { verdicts }: Reply<"check">): Verdict[] {
    return verdicts.map((verdict, index) => {
      const check = checks[index] as Check;
      const held =
        hasTab(check) && !verdict.reason && !verdict.degraded ? tabs.of(check).lease.held(host.now()) : 0;
      return held > 0 ? { ...verdict, remaining: verdict.remaining + held, estimated: true } : verdict;
    });
  }

  return {
    recall: backend.recall,

    grantTogether(checks) {
      const verdicts = grant(checks);
      // The objects will be asked with checks that may be given back, and those show no demand for a lease.
      if (!verdicts && checks.every(needsNoObject)) noteDemand(checks);
      return verdicts;
    },

    send(key, command) {
      if (command.op !== "check") {
        const reply = backend.send(key, command);
        if (command.op === "settle") tabs.find({ ...command, key })?.word.spend(command.cost);
        return COMMANDS[command.op].effect === "configures" ? reply.finally(() => tabs.outdate(key)) : reply;
      }
      const { claims } = command;
      if (!claims.some(hasTab)) return backend.send(key, command);
      if (command.peek)
        return ask(backend, key, command).then((reply) => ({ verdicts: withHeld(claims, reply) }));
      const verdicts = grant(claims) ?? backend.recall?.(key, claims);
      if (verdicts) return Promise.resolve({ verdicts });
      if (claims.every(needsNoObject)) noteDemand(claims);
      const reply = askObject(key, command);
      // The tab must hear the answer, even if the caller leaves.
      host.waitUntil(reply.catch(() => {}));
      return reply;
    },
  };
}

function outcomeOf(checks: Check[], reply: Reply<"check"> | undefined, index: number): Outcome {
  if (!reply || reply.verdicts[0]?.degraded) return "failed";
  return { isGranted: !isRefused(checks, reply.verdicts), allowance: reply.allowances?.[index] };
}
