import type { BucketDecision, Check } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import type { Advice } from "../http/refusal.ts";
import { ask, type Backend, type Context } from "../limiter/backend.ts";
import { BoundedMap } from "../limiter/bounded-map.ts";
import { byKey, type DecisionsByCheck, note } from "../limiter/verdicts.ts";
import type { RouteCheck } from "../rules/checks.ts";
import { isCommonKey } from "../rules/common-keys.ts";
import { adviceOf } from "./advice.ts";

/*
 * The first refusal stops the asking, so a key that was spared may have a longer wait. A program just asks again, but a
 * person takes the page at its word. So for a page the spared keys are looked at too, which spends nothing.
 *
 * The refusing key must go on shielding the others from a flood. It earns one look a second, and none at a key that
 * everybody shares. Without a look, the page says "at least".
 */

const LOOK_EVERY_MS = 1000;
const MAX_KEYS = 4096;

interface Look {
  atMs: number;
  question: string;
  /** There are none until the objects have answered, or if they could not. */
  answers: BucketDecision[][];
}

/** The last look that each refusing key has earned. */
const looksByBackend = new WeakMap<Backend, BoundedMap<string, Look>>();

export async function adviceForPage(
  limits: RouteCheck[],
  decisions: DecisionsByCheck,
  context: Context,
): Promise<Advice> {
  const spared = limits.map(({ check }) => check).filter((check) => !decisions.has(check) && !check.shadow);
  const groups = [...byKey(spared)].filter(([key]) => !isCommonKey(key));
  const answers = groups.length > 0 ? await look(context, refusingKeyOf(decisions), groups) : [];
  const seen: DecisionsByCheck = new Map();
  for (const [at, answer] of answers.entries()) note(seen, groups[at]?.[1] as Check[], answer);
  const isKnown = (check: Check) => seen.get(check) && !seen.get(check)?.degraded;
  const refusals = [...seen].filter(([check, decision]) => isKnown(check) && decision.reason);
  return {
    ...adviceOf(limits, new Map([...decisions, ...refusals]), context.host.now()),
    mayBeLonger: !spared.every(isKnown),
  };
}

const refusingKeyOf = (decisions: DecisionsByCheck) =>
  [...decisions].find(([{ shadow }, { reason }]) => reason && !shadow)?.[0].key as string;

async function look(
  { backend, host }: Context,
  refusingKey: string,
  groups: [string, Check[]][],
): Promise<BucketDecision[][]> {
  const looks = looksByBackend.get(backend) ?? new BoundedMap<string, Look>(MAX_KEYS);
  looksByBackend.set(backend, looks);
  const question = JSON.stringify(groups);
  const last = looks.get(refusingKey);
  if (last && host.now() < last.atMs + LOOK_EVERY_MS) return last.question === question ? last.answers : [];

  const thisLook: Look = { atMs: host.now(), question, answers: [] };
  looks.set(refusingKey, thisLook);
  try {
    const replies = groups.map(([key, checks]) => ask(backend, key, { op: "check", checks, peek: true }));
    thisLook.answers = (await Promise.all(replies)).map((reply) => reply.decisions);
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
  }
  return thisLook.answers;
}
