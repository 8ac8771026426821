import { sleep } from "../clock.ts";
import type { Check, Grant, Verdict } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { ask, type Context } from "./backend.ts";
import { isRefused } from "./decision.ts";
import { byKey, note, type Verdicts } from "./verdicts.ts";

/** How long a request may wait to learn whether the attempts before it will be given back. */
const MAX_PENDING_MS = 10_000;
const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 400;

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

  get isAbandoned(): boolean {
    return this.#signal?.aborted === true;
  }

  /**
   * Under a limit of five failures, a sixth login may arrive while five are at the origin. It must not go ahead, as
   * they may all fail, and should not be refused, as they may all be right. So it asks again until that is known.
   */
  async ask(key: string, checks: Check[]): Promise<Verdict[]> {
    const { backend, host } = this.#context;
    const leftMs = this.#waitLeftMs;
    const claims = checks.map((check) =>
      (check.maxWaitMs ?? 0) > leftMs ? { ...check, maxWaitMs: leftMs } : check,
    );
    for (let pausedMs = 0; ; ) {
      const { verdicts } = await ask(backend, key, { op: "check", claims, wantTickets: true });
      if (!isWorthAskingAgain(claims, verdicts) || pausedMs >= MAX_PENDING_MS) {
        const waitMs = Math.max(...verdicts.map(({ waitMs }, index) => (claims[index]?.shadow ? 0 : waitMs)));
        this.#waitLeftMs -= waitMs;
        this.#dueAtMs = host.now() + waitMs;
        this.isDelayed = waitMs + pausedMs > 0;
        return verdicts;
      }
      // The pauses are uneven, so that requests which came together do not all ask together.
      const pauseMs = Math.min(FIRST_PAUSE_MS + pausedMs, LONGEST_PAUSE_MS) * (0.5 + host.random() / 2);
      await sleep(host, pauseMs, this.#signal);
      pausedMs += pauseMs;
    }
  }

  /** Moves the grants of the keys before `key` to its due time. Returns whether they all fit there. */
  postponeOthers(key: string, verdicts: Verdicts): Promise<boolean> {
    return this.#postponeAll(verdicts, (check) => check.key !== key);
  }

  /** Waits, and then waits again for as long as a pause says so. Returns false if that would take too long. */
  async untilDue(verdicts: Verdicts): Promise<boolean> {
    for (;;) {
      if (this.#untilDueMs > 0) await sleep(this.#context.host, this.#untilDueMs, this.#signal);
      const paused = await this.#askAboutPauses(verdicts);
      this.#signal?.throwIfAborted();
      const waitMs = Math.max(0, ...paused.values());
      if (waitMs === 0) return true;
      const longest = [...paused.keys()].filter((check) => paused.get(check) === waitMs);
      const isTooLong = waitMs > this.#waitLeftMs;
      for (const check of longest) {
        const verdict = verdicts.get(check) as Verdict;
        const outcome = isTooLong
          ? { reason: "limited" as const, retryAfterMs: waitMs, waitMs: 0 }
          : { waitMs: verdict.waitMs + waitMs };
        verdicts.set(check, { ...verdict, ...outcome, paused: true });
      }
      this.#waitLeftMs -= waitMs;
      this.#dueAtMs = this.#context.host.now() + waitMs;
      if (isTooLong || !(await this.#postponeAll(verdicts, (check) => !longest.includes(check))))
        return false;
    }
  }

  /** How much longer each paused reservation has to wait. An object that fails to say has granted it all the same. */
  async #askAboutPauses(verdicts: Verdicts): Promise<Map<Check, number>> {
    const waitsMs = new Map<Check, number>();
    const reserved = [...verdicts]
      .filter(
        ([{ shadow }, { id, waitMs, degraded }]) => id !== undefined && waitMs > 0 && !degraded && !shadow,
      )
      .map(([check]) => check);
    await Promise.all(
      Array.from(byKey(reserved), async ([key, checks]) => {
        const claims = checks.map((check) => ({ ...check, id: verdicts.get(check)?.id }));
        const reply = await ask(this.#context.backend, key, { op: "check", claims, peek: true });
        for (const [at, { paused, replayed, waitMs }] of reply.verdicts.entries())
          if (paused && replayed) waitsMs.set(checks[at] as Check, waitMs);
      }),
    );
    return waitsMs;
  }

  async #postponeAll(verdicts: Verdicts, isEarly: (check: Check) => boolean): Promise<boolean> {
    const movable = [...verdicts]
      .filter(
        ([check, { ticket, degraded }]) =>
          isEarly(check) && check.cost > 0 && !check.shadow && ticket && !degraded,
      )
      .map(([check]) => check);
    const fits = await Promise.all(Array.from(byKey(movable), (group) => this.#postpone(...group, verdicts)));
    return fits.every(Boolean);
  }

  get #untilDueMs(): number {
    return Math.max(0, this.#dueAtMs - this.#context.host.now());
  }

  async #postpone(key: string, checks: Check[], verdicts: Verdicts): Promise<boolean> {
    const grants = checks.map((check) => verdicts.get(check)?.ticket as Grant);
    try {
      const command = { op: "postpone", claims: checks, grants, waitMs: this.#untilDueMs } as const;
      const { verdicts: moved } = await ask(this.#context.backend, key, command);
      note(verdicts, checks, moved);
      return !isRefused(checks, moved);
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      // An object of the first release cannot postpone. Its grants stay as they are.
      return true;
    }
  }
}

/** This is so if nothing but provisional grants stands in the way, under a policy that would otherwise block. */
function isWorthAskingAgain(checks: Check[], verdicts: Verdict[]): boolean {
  const refusing = checks.filter(({ shadow }, index) => verdicts[index]?.reason && !shadow);
  return (
    refusing.length > 0 &&
    refusing.every((check) => check.blockForMs && verdicts[checks.indexOf(check)]?.pending)
  );
}
