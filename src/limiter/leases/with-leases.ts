import { COMMANDS } from "../../engine/execute.ts";
import type { BucketDecision, Check, Command, Reply } from "../../engine/protocol.ts";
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

  /** Grants all of the checks or none, whatever their keys. */
  function grant(checks: Check[]): BucketDecision[] | undefined {
    if (!checks.every(needsNoObject)) return undefined;
    const nowMs = host.now();
    if (checks.length === 1) return grantOne(checks[0] as Check, nowMs);
    const own = checks.map((check) => tabs.of(check));
    if (!own.every((tab) => tab.covers(costAt(tab, own, checks), nowMs))) return undefined;
    for (const [at, tab] of own.entries())
      if (own.indexOf(tab) === at) tab.grant(costAt(tab, own, checks), nowMs);
    const decisions = own.map((tab) => tab.estimate(nowMs));
    for (const tab of own) reconciler.tend(tab, nowMs);
    return decisions;
  }

  /** This is the usual case, and all that most requests ever run of the limiter. */
  function grantOne(check: Check, nowMs: number): BucketDecision[] | undefined {
    const tab = tabs.of(check);
    if (!tab.covers(check.cost, nowMs)) return undefined;
    tab.grant(check.cost, nowMs);
    const decision = tab.estimate(nowMs);
    reconciler.tend(tab, nowMs);
    return [decision];
  }

  function noteDemand(checks: Check[]): void {
    if (checks.every(needsNoObject))
      for (const check of checks) tabs.of(check).demand.note(check.cost, host.now());
  }

  const tabsOf = (checks: Check[]) => checks.map((check) => (hasTab(check) ? tabs.of(check) : undefined));
  const heldIn = (own: (Tab | undefined)[]) => own.map((tab) => tab?.lease.held(host.now()) ?? 0);

  /** Each bucket's statement rides on the call that its check has to make anyway. */
  async function askObject(key: string, command: Command<"check">): Promise<Reply> {
    const { checks } = command;
    const own = tabsOf(checks);
    const exchanges = [...new Set(own)].flatMap((tab) =>
      tab ? reconciler.open(tab, costAt(tab, own, checks)) : [],
    );
    const leaseUpdates = exchanges.map(({ statement }) => statement);
    const held = heldIn(own);
    const closeAll = (reply?: Reply<"check">) => {
      for (const [at, exchange] of exchanges.entries())
        reconciler.close(exchange, outcomeOf(checks, reply, at));
    };
    const reply = await ask(backend, key, { ...command, leaseUpdates }).catch((error) => {
      closeAll();
      throw error;
    });
    closeAll(reply);
    const late = isRefused(checks, reply.decisions) ? await grantLate(checks, own) : undefined;
    return { decisions: late ?? withHeld(reply.decisions, held) };
  }

  /** A lease that came while a call was away, or that its answer has overtaken, may be the very reason for a refusal. */
  async function grantLate(checks: Check[], own: (Tab | undefined)[]): Promise<BucketDecision[] | undefined> {
    const granted = grant(checks);
    if (granted || !checks.every(needsNoObject)) return granted;
    for (const tab of own) if (tab) await reconciler.untilLent(tab);
    return grant(checks);
  }

  async function peek(key: string, command: Command<"check">): Promise<Reply> {
    const held = heldIn(tabsOf(command.checks));
    return { decisions: withHeld((await ask(backend, key, command)).decisions, held) };
  }

  return {
    recall: backend.recall,

    grantTogether(checks) {
      const decisions = grant(checks);
      // The objects will now be asked with checks that may be given back, and those show no demand for a lease.
      if (!decisions) noteDemand(checks);
      return decisions;
    },

    send(key, command) {
      if (command.op !== "check") {
        const reply = backend.send(key, command);
        if (command.op === "settle" || command.op === "charge")
          tabs.find({ ...command, key })?.word.spend(command.cost);
        return COMMANDS[command.op].effect === "configures" ? reply.finally(() => tabs.outdate(key)) : reply;
      }
      const { checks } = command;
      if (!checks.some(hasTab)) return backend.send(key, command);
      if (command.peek) return peek(key, command);
      const decisions = grant(checks) ?? backend.recall?.(key, checks);
      if (decisions) return Promise.resolve({ decisions });
      noteDemand(checks);
      const reply = askObject(key, command);
      // The tab must hear the answer, even if the caller leaves.
      host.waitUntil(reply.catch(() => {}));
      return reply;
    },
  };
}

/** What the checks cost one tab together. `own` has the tab of each. */
function costAt(tab: Tab, own: (Tab | undefined)[], checks: Check[]): number {
  return checks.reduce((sum, { cost }, at) => (own[at] === tab ? sum + cost : sum), 0);
}

/** What this isolate holds is not free at the object, but it remains for the callers here. */
function withHeld(decisions: BucketDecision[], held: number[]): BucketDecision[] {
  return decisions.map((decision, at) => {
    const permits = decision.reason || decision.degraded ? 0 : (held[at] ?? 0);
    return permits > 0 ? { ...decision, remaining: decision.remaining + permits, estimated: true } : decision;
  });
}

function outcomeOf(checks: Check[], reply: Reply<"check"> | undefined, index: number): Outcome {
  const allowance = reply?.leaseStates?.[index];
  return reply && allowance ? { isGranted: !isRefused(checks, reply.decisions), allowance } : "failed";
}
