import { type Failure, toFailure, WeirError } from "../error.ts";
import { block, getRate, inspect, lift, reset, setRate, unblock } from "./admin.ts";
import { charge, setPlan, topUp } from "./billing.ts";
import { postpone } from "./check.ts";
import { handIn, settle } from "./corrections.ts";
import type { KeyState } from "./key-state.ts";
import { decideWithLeases, updateLeases } from "./leases.ts";
import { file, getOverrides, hasOverrides, listFiled, markOf } from "./overrides.ts";
import { pause } from "./pause.ts";
import type { BucketRef, Command, Effect, Op, Reply } from "./protocol.ts";
import { endSlot, renewSlot } from "./slots.ts";

interface Entry<O extends Op> {
  effect: Effect;
  handle(state: KeyState, command: Command<O>, nowMs: number): Reply<O>;
}

export const COMMANDS: { [O in Op]: Entry<O> } = {
  check: { effect: "counts", handle: decideWithLeases },
  updateLeases: { effect: "counts", handle: updateLeases },
  postpone: { effect: "counts", handle: postpone },
  handIn: { effect: "counts", handle: handIn },
  settle: { effect: "counts", handle: settle },
  charge: { effect: "counts", handle: charge },
  endSlot: { effect: "counts", handle: endSlot },
  renewSlot: { effect: "counts", handle: renewSlot },
  pause: { effect: "configures", handle: pause },
  topUp: { effect: "configures", handle: topUp },
  setPlan: { effect: "configures", handle: setPlan },
  setRate: { effect: "configures", handle: setRate },
  getRate: { effect: "reads", handle: getRate },
  block: { effect: "configures", handle: block },
  unblock: { effect: "configures", handle: unblock },
  lift: { effect: "configures", handle: lift },
  reset: { effect: "configures", handle: reset },
  inspect: { effect: "reads", handle: inspect },
  getOverrides: { effect: "reads", handle: getOverrides },
  file: { effect: "configures", handle: file },
  listFiled: { effect: "reads", handle: listFiled },
};

/** Carries out one command in memory. A command that fails has changed no decision. */
export function execute<O extends Op>(
  state: KeyState,
  command: Command<O>,
  nowMs: number,
): Reply<O> | Failure {
  const entry: Entry<O> | undefined = COMMANDS[command.op];
  try {
    if (!entry) throw new WeirError(503, `this key's object runs an older handIn, without "${command.op}"`);
    state.endOverrides(nowMs);
    const hadOverrides = entry.effect === "configures" && hasOverrides(markOf(state, nowMs));
    const hadTopUps = state.topUps.byPolicy.size > 0;
    const respelt = respell(state, command);
    if (state.hasUsedTopUps) state.balanceUnder(refsIn(respelt), nowMs);
    const reply = entry.handle(state, respelt, nowMs);
    state.balanceTopUps(nowMs);
    const hasRegainedTopUps = !hadTopUps && state.topUps.byPolicy.size > 0;
    if (entry.effect !== "configures" && !hasRegainedTopUps) return reply;
    const mark = markOf(state, nowMs);
    return hadOverrides || hasOverrides(mark) ? { ...reply, mark } : reply;
  } catch (error) {
    return toFailure(error);
  }
}

function refsIn(command: object): BucketRef[] {
  const { checks, leaseUpdates, policies } = command as Record<string, BucketRef[] | undefined>;
  return checks ?? leaseUpdates ?? policies ?? ("policy" in command ? [command as BucketRef] : []);
}

/** The command or check, with its policies named as the key spells them, or else as the command first did. */
function respell<Named extends object>(state: KeyState, named: Named, met: string[] = []): Named {
  let result = named as { policy?: string; checks?: object[]; leaseUpdates?: object[]; policies?: object[] };
  for (const list of ["checks", "leaseUpdates", "policies"] as const) {
    const respelt = result[list]?.map((item) => respell(state, item, met));
    if (respelt?.some((item, index) => item !== result[list]?.[index]))
      result = { ...result, [list]: respelt };
  }
  const spelt = result.policy && state.spell(result.policy, met);
  if (spelt) met.push(spelt);
  return (spelt === result.policy ? result : { ...result, policy: spelt }) as Named;
}
