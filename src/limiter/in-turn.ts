import { sleep } from "../clock.ts";
import type { Check, Verdict } from "../engine/protocol.ts";
import { ask, type Context } from "./backend.ts";
import { isRefused } from "./decision.ts";
import { EVERYTHING, release } from "./release.ts";
import { byKey, note, type Verdicts } from "./verdicts.ts";

interface Options {
  /** Wait out reservations here, and give everything back if the signal aborts meanwhile. */
  hold?: { signal?: AbortSignal };
}

/** How long a request may wait to learn whether the attempts before it will be given back. */
const MAX_PENDING_MS = 10_000;
const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 400;

/**
 * Asks each key in turn, with one call each. The first refusal stops it, so that later keys are shielded, and
 * the permits already taken are given back.
 */
export function decideInTurn(context: Context, checks: Check[], options: Options = {}): Promise<Verdicts> {
  const { backend, host } = context;
  const groups = byKey(checks);
  const mayHold = options.hold && checks.some(({ maxWaitMs, provisional }) => maxWaitMs || provisional);
  const [first] = checks;
  if (first && groups.size === 1 && !mayHold) {
    const reply = ask(backend, first.key, { op: "check", claims: checks });
    return reply.then(({ verdicts }) => note(new Map(), checks, verdicts));
  }
  // A flood on a spent key should not take and give back permits of the keys before it.
  for (const [key, group] of groups) {
    const recalled = backend.recall?.(key, group);
    if (recalled) return Promise.resolve(note(new Map(), group, recalled));
  }
  const verdicts = decideGroups(context, groups, options);
  // A caller that disconnects must not cut the giving back short.
  host.waitUntil(verdicts.catch(() => {}));
  return verdicts;
}

async function decideGroups(
  context: Context,
  groups: Map<string, Check[]>,
  { hold }: Options,
): Promise<Verdicts> {
  const verdicts: Verdicts = new Map();
  try {
    for (const [key, checks] of groups) {
      const answers = await decideOnceSettled(context, key, checks, hold?.signal);
      note(verdicts, checks, answers);
      if (isRefused(checks, answers)) {
        await release(context.backend, verdicts, EVERYTHING);
        break;
      }
      const waitMs = Math.max(...answers.map(({ waitMs }, index) => (checks[index]?.shadow ? 0 : waitMs)));
      if (hold && waitMs > 0) await sleep(context.host, waitMs, hold.signal);
    }
  } catch (error) {
    await release(context.backend, verdicts, EVERYTHING);
    throw error;
  }
  return verdicts;
}

/**
 * Under a limit of five failures, a sixth login may arrive while five are at the origin. It must not go ahead, as
 * they may all fail, and should not be refused, as they may all be right. So it asks again until that is known.
 */
async function decideOnceSettled(
  { backend, host }: Context,
  key: string,
  checks: Check[],
  signal: AbortSignal | undefined,
): Promise<Verdict[]> {
  for (let waitedMs = 0; ; ) {
    const { verdicts } = await ask(backend, key, { op: "check", claims: checks, wantTickets: true });
    const refusals = verdicts.filter(({ reason }, index) => reason && !checks[index]?.shadow);
    const isPending = refusals.length > 0 && refusals.every(({ pending }) => pending);
    if (!isPending || waitedMs >= MAX_PENDING_MS) return verdicts;
    // The pauses are uneven, so that requests which came together do not all ask together.
    const pauseMs = Math.min(FIRST_PAUSE_MS + waitedMs, LONGEST_PAUSE_MS) * (0.5 + host.random() / 2);
    await sleep(host, pauseMs, signal);
    waitedMs += pauseMs;
  }
}
