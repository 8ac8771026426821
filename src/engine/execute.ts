import { type Failure, toFailure, WeirError } from "../error.ts";
import { block, getRate, inspect, reset, setRate, unblock } from "./admin.ts";
import { decide, postpone } from "./check.ts";
import { release, settle } from "./corrections.ts";
import type { KeyState } from "./key-state.ts";
import type { Command, Effect, Op, Reply } from "./protocol.ts";

interface Entry<O extends Op> {
  effect: Effect;
  handle(state: KeyState, command: Command<O>, nowMs: number): Reply<O>;
}

export const COMMANDS: { [O in Op]: Entry<O> } = {
  check: { effect: "counts", handle: decide },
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
  const { policy, claims } = named as { policy?: string; claims?: object[] };
  if (claims) {
    const respelt = claims.map((check) => respell(state, check));
    return respelt.every((check, index) => check === claims[index]) ? named : { ...named, claims: respelt };
  }
  const spelt = policy && state.spell(policy);
  return spelt === policy ? named : { ...named, policy: spelt };
}
