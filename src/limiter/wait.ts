import { hasSlots } from "../algorithms/rate.ts";
import { sleep } from "../clock.ts";
import type { BucketDecision, Check, Grant } from "../engine/protocol.ts";
import { ask } from "./backend.ts";
import { byKey, Grants } from "./grants.ts";
import { askByTurns } from "./take-turns.ts";

/** How long a request may wait to learn whether the attempts before it will be given back. */
const MAX_PENDING_MS = 10_000;

/**
 * The waiting of one request, across its keys.
 *
 * A limit must count a request when it goes ahead, not when it arrived. Take an address with 2 a second, and a
 * global queue that is 5 s long. If the address were counted on arrival, ten of its requests could join the queue
 * and leave it together. So when a key makes the request wait, the grants of the earlier keys move to the same time:
 *
 *     0 s   the address grants; the global key reserves 5 s; the address's grant is postponed to 5 s
 *     5 s   the request goes on to any later key, or to the origin
 */
export function waitOf(grants: Grants, left: AbortSignal | undefined) {
  const { backend, host } = grants.context;
  /** Waits do not add up: together they may be as long as the longest that any check allows. */
  let waitLeftMs = Math.max(...grants.checks.map(({ maxWaitMs = 0 }) => maxWaitMs));
  let dueAtMs = 0;
  const untilDueMs = () => Math.max(0, dueAtMs - host.now());

  /** Of the checks that bind the request and that their objects have counted, those whose decisions pass a test. */
  const countedWhere = (test: (decision: BucketDecision) => unknown) =>
    [...grants.byCheck.keys()].filter(
      (one) => !one.shadow && !grants.of(one).degraded && test(grants.of(one)),
    );

  /**
   * Asks a key, and again for as long as only slots or attempts stand in the way, and the checks may wait for those.
   * Returns whether the key has made the request wait, or will.
   */
  function askKey(key: string, checks: Check[], sent: Check[]): Promise<boolean> {
    const atFirstMs = waitLeftMs;
    const binding = checks.filter(({ shadow }) => !shadow);
    const name = JSON.stringify([key, ...checks.map(({ policy, client }) => [policy, client])]);
    return askByTurns(backend, name, {
      clock: host,
      maxWaitMs: Math.max(0, ...binding.map((check) => patienceMsOf(check, atFirstMs))),
      signal: left,
      async ask(waitedMs) {
        const maxWaitMs = Math.max(0, Math.floor(atFirstMs - waitedMs));
        const capped = sent.map((one) => ((one.maxWaitMs ?? 0) > maxWaitMs ? { ...one, maxWaitMs } : one));
        await grants.ask(key, checks, capped);
        const waitMs = Math.max(0, ...binding.map((check) => grants.of(check).waitMs));
        waitLeftMs = maxWaitMs - waitMs;
        dueAtMs = host.now() + waitMs;
        return waitMs + waitedMs > 0;
      },
      roomAfter(_isDelayed, waitedMs) {
        const refused = binding.filter((check) => grants.of(check).reason);
        const mayLapse = (one: Check) => grants.of(one).pending && waitedMs < patienceMsOf(one, atFirstMs);
        if (refused.length > 0) return refused.every(mayLapse) ? 0 : Infinity;
        return Math.max(1, Math.min(...checks.map((check) => grants.of(check).remaining)));
      },
    });
  }

  /** Moves grants to the time when the request is due. One that does not fit there becomes a refusal. */
  async function postpone(isEarly: (check: Check) => boolean): Promise<void> {
    const movable = countedWhere(({ grant }) => grant).filter((check) => check.cost > 0 && isEarly(check));
    const moving = byKey(movable).map(async ([key, checks]) => {
      const early = checks.map((check) => grants.of(check).grant as Grant);
      const command = { op: "postpone", checks, grants: early, waitMs: untilDueMs() } as const;
      grants.note(checks, (await ask(backend, key, command)).decisions);
    });
    await Promise.all(moving);
  }

  /** Waits, and then waits again for as long as a pause says so. A wait that is too long becomes a refusal. */
  async function untilDue(): Promise<void> {
    while (grants.isGranted) {
      if (untilDueMs() > 0) await sleep(host, untilDueMs(), left);
      const { paused, waitMs } = await longestPause();
      left?.throwIfAborted();
      if (waitMs === 0) return;
      waitLeftMs -= waitMs;
      dueAtMs = host.now() + waitMs;
      const refusal = waitLeftMs < 0 && { reason: "limited" as const, retryAfterMs: waitMs, waitMs: 0 };
      for (const check of paused)
        grants.amend(check, { paused: true, waitMs: grants.of(check).waitMs + waitMs, ...refusal });
      if (!refusal) await postpone((check) => !paused.includes(check));
    }
  }

  /** The reservations that a pause holds up longest. An object that fails to say has granted them all the same. */
  async function longestPause(): Promise<{ paused: Check[]; waitMs: number }> {
    const reserved = countedWhere(({ id, waitMs }) => id !== undefined && waitMs > 0);
    const repeats = reserved.map((check) => ({ ...check, id: grants.of(check).id }));
    const latest = await new Grants(grants.context, repeats).peek();
    const waitsMs = repeats
      .map((check) => latest.of(check))
      .map(({ paused, replayed, waitMs }) => (paused && replayed ? waitMs : 0));
    const waitMs = Math.max(0, ...waitsMs);
    return { paused: reserved.filter((_check, at) => waitsMs[at] === waitMs), waitMs };
  }

  return { askKey, postpone, untilDue };
}

/**
 * How long a check waits for what others hold and may give back.
 *
 * Under a limit of five failures, a sixth login may arrive while five are at the origin. It must not go ahead, as they
 * may all fail, and should not be refused, as they may all be right. So it waits until that is known.
 */
function patienceMsOf({ rate, blockForMs, maxWaitMs = 0 }: Check, leftMs: number): number {
  if (hasSlots(rate)) return Math.min(maxWaitMs, leftMs);
  return blockForMs ? MAX_PENDING_MS : 0;
}
