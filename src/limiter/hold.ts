import { hasSlots } from "../algorithms/rate.ts";
import { sleep } from "../clock.ts";
import type { BucketDecision, Check, Grant } from "../engine/protocol.ts";
import { ask, type Context } from "./backend.ts";
import { isRefused } from "./decision.ts";
import { askInLine } from "./line.ts";
import { byKey, type DecisionsByCheck, note } from "./verdicts.ts";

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
export class Hold {
  /** Whether the key that was asked last has made the request wait, or will. */
  isDelayed = false;
  readonly #context: Context;
  readonly #signal: AbortSignal | undefined;
  /** Waits do not add up: together they may be as long as the longest that any check allows. */
  #waitLeftMs: number;
  #dueAtMs = 0;

  constructor(context: Context, checks: Check[], signal: AbortSignal | undefined) {
    this.#context = context;
    this.#signal = signal;
    this.#waitLeftMs = Math.max(...checks.map(({ maxWaitMs = 0 }) => maxWaitMs));
  }

  /** Asks a key, and again for as long as only slots or attempts stand in the way, and the checks may wait for those. */
  async ask(key: string, checks: Check[]): Promise<BucketDecision[]> {
    const { backend, host } = this.#context;
    const leftMs = this.#waitLeftMs;
    const patiencesMs = checks.map((check) => patienceMsOf(check, leftMs));
    const name = JSON.stringify([key, ...checks.map(({ policy, client }) => [policy, client])]);
    return askInLine(backend, name, {
      clock: host,
      maxWaitMs: Math.max(...patiencesMs),
      signal: this.#signal,
      ask: async (waitedMs) => {
        const maxWaitMs = Math.max(0, Math.floor(leftMs - waitedMs));
        const asked = checks.map((check) =>
          (check.maxWaitMs ?? 0) > maxWaitMs ? { ...check, maxWaitMs } : check,
        );
        const { decisions } = await ask(backend, key, { op: "check", checks: asked, wantsGrants: true });
        const waitMs = Math.max(...decisions.map(({ waitMs }, at) => (checks[at]?.shadow ? 0 : waitMs)));
        this.#waitLeftMs = maxWaitMs - waitMs;
        this.#dueAtMs = host.now() + waitMs;
        this.isDelayed = waitMs + waitedMs > 0;
        return decisions;
      },
      roomAfter(decisions, waitedMs) {
        if (!isRefused(checks, decisions))
          return Math.max(1, Math.min(...decisions.map(({ remaining }) => remaining)));
        const isFinal = ({ reason, pending }: BucketDecision, at: number) =>
          reason && !checks[at]?.shadow && !(pending && waitedMs < (patiencesMs[at] as number));
        return decisions.some(isFinal) ? Infinity : 0;
      },
    });
  }

  /** Moves the grants of the keys before `key` to its due time. One that does not fit there becomes a refusal. */
  async postponeOthers(key: string, decisions: DecisionsByCheck): Promise<void> {
    await this.#postponeAll(decisions, (check) => check.key !== key);
  }

  /** Waits, and then waits again for as long as a pause says so. A wait that is too long becomes a refusal. */
  async untilDue(decisions: DecisionsByCheck): Promise<void> {
    for (;;) {
      if (this.#untilDueMs > 0) await sleep(this.#context.host, this.#untilDueMs, this.#signal);
      const paused = await this.#askAboutPauses(decisions);
      this.#signal?.throwIfAborted();
      const waitMs = Math.max(0, ...paused.values());
      if (waitMs === 0) return;
      const longest = [...paused.keys()].filter((check) => paused.get(check) === waitMs);
      const isTooLong = waitMs > this.#waitLeftMs;
      for (const check of longest) {
        const decision = decisions.get(check) as BucketDecision;
        const outcome = isTooLong
          ? { reason: "limited" as const, retryAfterMs: waitMs, waitMs: 0 }
          : { waitMs: decision.waitMs + waitMs };
        decisions.set(check, { ...decision, ...outcome, paused: true });
      }
      this.#waitLeftMs -= waitMs;
      this.#dueAtMs = this.#context.host.now() + waitMs;
      if (isTooLong || !(await this.#postponeAll(decisions, (check) => !longest.includes(check)))) return;
    }
  }

  /** How much longer each paused reservation has to wait. An object that fails to say has granted it all the same. */
  async #askAboutPauses(decisions: DecisionsByCheck): Promise<Map<Check, number>> {
    const waitsMs = new Map<Check, number>();
    const reserved = [...decisions]
      .filter(
        ([{ shadow }, { id, waitMs, degraded }]) => id !== undefined && waitMs > 0 && !degraded && !shadow,
      )
      .map(([check]) => check);
    await Promise.all(
      Array.from(byKey(reserved), async ([key, checks]) => {
        const asked = checks.map((check) => ({ ...check, id: decisions.get(check)?.id }));
        const reply = await ask(this.#context.backend, key, { op: "check", checks: asked, peek: true });
        for (const [at, { paused, replayed, waitMs }] of reply.decisions.entries())
          if (paused && replayed) waitsMs.set(checks[at] as Check, waitMs);
      }),
    );
    return waitsMs;
  }

  async #postponeAll(decisions: DecisionsByCheck, isEarly: (check: Check) => boolean): Promise<boolean> {
    const movable = [...decisions]
      .filter(
        ([check, { grant, degraded }]) =>
          isEarly(check) && check.cost > 0 && !check.shadow && grant && !degraded,
      )
      .map(([check]) => check);
    const fits = await Promise.all(
      Array.from(byKey(movable), (group) => this.#postpone(...group, decisions)),
    );
    return fits.every(Boolean);
  }

  get #untilDueMs(): number {
    return Math.max(0, this.#dueAtMs - this.#context.host.now());
  }

  async #postpone(key: string, checks: Check[], decisions: DecisionsByCheck): Promise<boolean> {
    const grants = checks.map((check) => decisions.get(check)?.grant as Grant);
    const command = { op: "postpone", checks, grants, waitMs: this.#untilDueMs } as const;
    const { decisions: moved } = await ask(this.#context.backend, key, command);
    note(decisions, checks, moved);
    return !isRefused(checks, moved);
  }
}

/**
 * How long a check waits for what others hold and may give back.
 *
 * Under a limit of five failures, a sixth login may arrive while five are at the origin. It must not go ahead, as they
 * may all fail, and should not be refused, as they may all be right. So it waits until that is known.
 */
function patienceMsOf({ rate, shadow, blockForMs, maxWaitMs = 0 }: Check, leftMs: number): number {
  if (shadow) return 0;
  if (hasSlots(rate)) return Math.min(maxWaitMs, leftMs);
  return blockForMs ? MAX_PENDING_MS : 0;
}
