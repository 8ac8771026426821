import { type Failure, toFailure, WeirError } from "../error.ts";
import { block, lift, setPlan, setRate, unblock } from "./admin.ts";
import { charge, settle } from "./charges.ts";
import { decideChecks } from "./check.ts";
import { belongs, file, listFiled, markOf } from "./directory.ts";
import { getOverrides, inspect } from "./inspect.ts";
import type { KeyState } from "./key-state.ts";
import { decideWithLeases, updateLeases } from "./leases.ts";
import { endOverrides } from "./overrides.ts";
import { pause, postpone } from "./postpone.ts";
import type { BucketRef, Command, Effect, Op, Reply } from "./protocol.ts";
import { handIn } from "./refunds.ts";
import { changeSlot } from "./slots.ts";
import { revokeTopUp, topUp } from "./top-up-commands.ts";
import { balanceChanged, isBalanced } from "./top-ups.ts";
import { usage, usageAt } from "./usage.ts";

interface Entry<O extends Op> {
  effect: Effect;
  handle(state: KeyState, command: Command<O>, nowMs: number): Reply<O>;
}

export const COMMANDS: { [O in Op]: Entry<O> } = {
  check: {
    effect: "counts",
    handle: (state, command, nowMs) =>
      (command.leaseUpdates ? decideWithLeases : decideChecks)(state, command, nowMs),
  },
  updateLeases: { effect: "counts", handle: updateLeases },
  postpone: { effect: "counts", handle: postpone },
  handIn: { effect: "counts", handle: handIn },
  settle: { effect: "counts", handle: settle },
  charge: { effect: "counts", handle: charge },
  endSlot: { effect: "counts", handle: changeSlot },
  renewSlot: { effect: "counts", handle: changeSlot },
  pause: { effect: "configures", handle: pause },
  topUp: { effect: "configures", handle: topUp },
  revokeTopUp: { effect: "configures", handle: revokeTopUp },
  usage: { effect: "reads", handle: usage },
  usageAt: { effect: "reads", handle: usageAt },
  setPlan: { effect: "configures", handle: setPlan },
  setRate: { effect: "configures", handle: setRate },
  getRate: {
    effect: "reads",
    handle: (state, ref, nowMs) => ({ rate: state.rateInForce(ref, nowMs) ?? null }),
  },
  block: { effect: "configures", handle: block },
  unblock: { effect: "configures", handle: unblock },
  lift: { effect: "configures", handle: lift },
  reset: { effect: "configures", handle: unblock },
  inspect: { effect: "reads", handle: inspect },
  getOverrides: { effect: "reads", handle: getOverrides },
  file: { effect: "configures", handle: file },
  listFiled: { effect: "reads", handle: listFiled },
};

/** Carries out one command in memory. A command that fails has changed no decision. */
export function execute<O extends Op>(state: KeyState, sent: Command<O>, nowMs: number): Reply<O> | Failure {
  const entry: Entry<O> | undefined = COMMANDS[sent.op];
  try {
    if (!entry) throw new WeirError(503, `this key's object runs an older release, without "${sent.op}"`);
    if (state.overrides.length > 0) endOverrides(state, nowMs);
    const hadOverrides = entry.effect === "configures" && belongs(markOf(state, nowMs));
    const hadTopUps = hasTopUps(state);
    const command = isSpelledAsKnown(state, sent) ? sent : respell(state, sent);
    if (state.toBalance) balanceUnder(state, command, nowMs);
    const reply = entry.handle(state, command, nowMs);
    if (state.toBalance) balanceChanged(state, nowMs);
    const hasRegainedTopUps = !hadTopUps && hasTopUps(state);
    if (entry.effect !== "configures" && !hasRegainedTopUps) return reply;
    const mark = markOf(state, nowMs);
    return hadOverrides || belongs(mark) ? { ...reply, mark } : reply;
  } catch (error) {
    return toFailure(error);
  }
}

const hasTopUps = ({ overrides }: KeyState) => overrides.some(({ kind }) => kind === "topUps");

/** A command names buckets in these lists, or names one itself. */
const LISTS = ["checks", "leaseUpdates", "policies"] as const;
type Naming = { op?: Op; policy?: string } & { [List in (typeof LISTS)[number]]?: BucketRef[] };

/** Nearly every command names only policies that the key has buckets of, which is far quicker to see than to respell. */
function isSpelledAsKnown(state: KeyState, { policy, checks, leaseUpdates, policies }: Naming): boolean {
  const areKnown = (refs?: BucketRef[]) => !refs || refs.every((ref) => state.hasBuckets(ref.policy));
  return !policy && !policies && areKnown(checks) && areKnown(leaseUpdates);
}

/** The command or check, with its policies named as the key spells them, or else as the command first did. */
function respell<Named extends Naming>(state: KeyState, named: Named, met: string[] = []): Named {
  let result = named;
  for (const list of LISTS) {
    const refs = named[list]?.map((ref) => respell(state, ref, met));
    if (refs?.some((ref, index) => ref !== named[list]?.[index])) result = { ...result, [list]: refs };
  }
  const policy = named.policy && state.spell(named.policy, met);
  if (policy) met.push(policy);
  return policy === named.policy ? result : { ...result, policy };
}

/** A command's rate may be the first sign that a raise has begun or ended, which changes what top-ups have paid. */
function balanceUnder(state: KeyState, command: Naming, nowMs: number): void {
  const { checks, leaseUpdates, policies, policy } = command;
  for (const ref of checks ?? leaseUpdates ?? policies ?? (policy ? [command as BucketRef] : [])) {
    const bucket = state.hasBuckets(ref.policy) && state.rateInForce(ref, nowMs) && state.view(ref, nowMs);
    if (!bucket || isBalanced(bucket, nowMs)) continue;
    state.adoptRate(bucket);
    state.put(bucket);
  }
  balanceChanged(state, nowMs);
}
