import { hasSlots } from "../algorithms/rate.ts";
import { sleep } from "../clock.ts";
import type { Check, Grant } from "../engine/protocol.ts";
import { ask } from "./backend.ts";
import { byKey, Grants } from "./grants.ts";
import { askInLine } from "./line.ts";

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
export class Wait {
  /** Whether the key that was asked last has made the request wait, or will. */
  isDelayed = false;
  readonly #grants: Grants;
  readonly #left: AbortSignal | undefined;
  /** Waits do not add up: together they may be as long as the longest that any check allows. */
  #waitLeftMs: number;
  #dueAtMs = 0;

  constructor(grants: Grants, left: AbortSignal | undefined) {
    this.#grants = grants;
    this.#left = left;
    this.#waitLeftMs = Math.max(...grants.checks.map(({ maxWaitMs = 0 }) => maxWaitMs));
  }

  /** Asks a key, and again for as long as only slots or attempts stand in the way, and the checks may wait for those. */
  ask(key: string, checks: Check[], sent: Check[]): Promise<void> {
    const grants = this.#grants;
    const { backend, host } = grants.context;
    const leftMs = this.#waitLeftMs;
    const binding = checks.filter(({ shadow }) => !shadow);
    return askInLine(
      backend,
      JSON.stringify([key, ...checks.map(({ policy, client }) => [policy, client])]),
      {
        clock: host,
        maxWaitMs: Math.max(0, ...binding.map((check) => patienceMsOf(check, leftMs))),
        signal: this.#left,
        ask: async (waitedMs) => {
          const maxWaitMs = Math.max(0, Math.floor(leftMs - waitedMs));
          const capped = sent.map((one) => ((one.maxWaitMs ?? 0) > maxWaitMs ? { ...one, maxWaitMs } : one));
          await grants.ask(key, checks, capped);
          const waitMs = Math.max(0, ...binding.map((check) => grants.of(check).waitMs));
          this.#waitLeftMs = maxWaitMs - waitMs;
          this.#dueAtMs = host.now() + waitMs;
          this.isDelayed = waitMs + waitedMs > 0;
        },
        roomAfter(_answer, waitedMs) {
          if (grants.isGranted)
            return Math.max(1, Math.min(...checks.map((one) => grants.of(one).remaining)));
          const mayLapse = (check: Check) =>
            grants.of(check).pending && waitedMs < patienceMsOf(check, leftMs);
          return binding.some((check) => grants.of(check).reason && !mayLapse(check)) ? Infinity : 0;
        },
      },
    );
  }

  /** Moves grants to the time when the request is due. One that does not fit there becomes a refusal. */
  async postpone(isEarly: (check: Check) => boolean): Promise<void> {
    const grants = this.#grants;
    const movable = this.#counted.filter(
      (check) => isEarly(check) && check.cost > 0 && grants.of(check).grant,
    );
    const moving = byKey(movable).map(async ([key, checks]) => {
      const early = checks.map((check) => grants.of(check).grant as Grant);
      const command = { op: "postpone", checks, grants: early, waitMs: this.#untilDueMs } as const;
      grants.note(checks, (await ask(grants.context.backend, key, command)).decisions);
    });
    await Promise.all(moving);
  }

  /** Waits, and then waits again for as long as a pause says so. A wait that is too long becomes a refusal. */
  async untilDue(): Promise<void> {
    const grants = this.#grants;
    const { host } = grants.context;
    while (grants.isGranted) {
      if (this.#untilDueMs > 0) await sleep(host, this.#untilDueMs, this.#left);
      const { paused, waitMs } = await this.#longestPause();
      this.#left?.throwIfAborted();
      if (waitMs === 0) return;
      this.#waitLeftMs -= waitMs;
      this.#dueAtMs = host.now() + waitMs;
      for (const check of paused) {
        const refusal = this.#waitLeftMs < 0 && {
          reason: "limited" as const,
          retryAfterMs: waitMs,
          waitMs: 0,
        };
        grants.amend(check, { paused: true, waitMs: grants.of(check).waitMs + waitMs, ...refusal });
      }
      if (grants.isGranted) await this.postpone((check) => !paused.includes(check));
    }
  }

  /** The reservations that a pause holds up longest. An object that fails to say has granted them all the same. */
  async #longestPause(): Promise<{ paused: Check[]; waitMs: number }> {
    const grants = this.#grants;
    const reserved = this.#counted.filter(
      (one) => grants.of(one).id !== undefined && grants.of(one).waitMs > 0,
    );
    const repeats = reserved.map((check) => ({ ...check, id: grants.of(check).id }));
    const latest = await new Grants(grants.context, repeats).peek();
    const waitsMs = repeats
      .map((check) => latest.of(check))
      .map(({ paused, replayed, waitMs }) => (paused && replayed ? waitMs : 0));
    const waitMs = Math.max(0, ...waitsMs);
    return { paused: reserved.filter((_check, at) => waitsMs[at] === waitMs), waitMs };
  }

  /** The checks that bind the request, and that their objects have counted. */
  get #counted(): Check[] {
    return [...this.#grants.byCheck].flatMap(([check, { degraded }]) =>
      check.shadow || degraded ? [] : check,
    );
  }

  get #untilDueMs(): number {
    return Math.max(0, this.#dueAtMs - this.#grants.context.host.now());
  }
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
