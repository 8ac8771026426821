import { type Failure, toFailure, WeirError } from "../error.ts";
import { block, getRate, inspect, reset, setRate, unblock } from "./admin.ts";
import { postpone } from "./check.ts";
import { release, settle } from "./corrections.ts";
import type { KeyState } from "./key-state.ts";
import type { Command, Effect, Op, Reply } from "./protocol.ts";
import { decideWithTabs, reconcile } from "./tabs.ts";

interface Entry<O extends Op> {
  effect: Effect;
  handle(state: KeyState, command: Command<O>, nowMs: number): Reply<O>;
}

export const COMMANDS: { [O in Op]: Entry<O> } = {
  check: { effect: "counts", handle: decideWithTabs },
  reconcile: { effect: "counts", handle: reconcile },
  postpone: { effect: "counts", handle: postpone },
  release: { effect: "counts", handle: release },
  settle: { effect: "counts", handle: settle },
  setRate: { effect: "configures", handle: setRate },
  getRate: { effect: "reads", handle: getRate },
  block: { effect: "configures", handle: block },
  unblock: { effect: "configures", handle: unblock },
  reset: { effect: "configures", handle: reset },
  inspect: { effect: "reads", handle: inspect },
};

/** Carries out one command in memory. A command that fails has changed no decision. */
export function execute<O extends Op>(
  state: KeyState,
  command: Command<O>,
  nowMs: number,
): Reply<O> | Failure {
  const entry: Entry<O> | undefined = COMMANDS[command.op];
  try {
    if (!entry) throw new WeirError(503, `this key's object runs an older release, without "${command.op}"`);
    state.endRates(nowMs);
    return entry.handle(state, respell(state, command), nowMs);
  } catch (error) {
    return toFailure(error);
  }
}

/** The command or check, with its policies named as the key spells them. */
function respell<Named extends object>(state: KeyState, named: Named): Named {
  let result = named as { policy?: string; claims?: object[]; statements?: object[] };
  for (const list of ["claims", "statements"] as const) {
    const respelt = result[list]?.map((item) => respell(state, item));
    if (respelt?.some((item, index) => item !== result[list]?.[index]))
      result = { ...result, [list]: respelt };
  }
  const spelt = result.policy && state.spell(result.policy);
  return (spelt === result.policy ? result : { ...result, policy: spelt }) as Named;
}
