import { periodMsAt } from "../algorithms/algorithms.ts";
import { check as decideInMemory } from "../engine/check.ts";
import { release } from "../engine/corrections.ts";
import { KeyState } from "../engine/key-state.ts";
import { MemoryIdTable } from "../engine/memory-id-table.ts";
import type { Grant } from "../engine/protocol.ts";
import { BoundedMap } from "./bounded-map.ts";
import { type Check, type Ruling, toClaim, toDecision } from "./check.ts";

const MAX_KEYS = 4096;
/** Nobody knows when the object will be back. */
const RETRY_AFTER_MS = 1000;

/** Decides by each policy's `onError`, when the key's object cannot. */
export class Fallback {
  readonly #states = new BoundedMap<string, KeyState>(MAX_KEYS);

  get size(): number {
    return this.#states.size;
  }

  decide<C extends Check>(key: string, checks: C[], isOverloaded: boolean, isPeek: boolean): Ruling<C>[] {
    const nowMs = Date.now();
    // A flood must not be able to switch the limiter off.
    const modeOf = ({ policy }: Check) => (isOverloaded ? "deny" : policy.onError);
    const isDenied = checks.some((check) => modeOf(check) === "deny" && !check.policy.shadow);
    const local = checks.filter((check) => modeOf(check) === "local");

    const state = this.#states.get(key) ?? new KeyState(new MemoryIdTable(), Math.random);
    if (local.length > 0) this.#states.set(key, state);
    const claims = local.map((check) => ({ ...toClaim(check), blockForMs: undefined, id: undefined }));
    const { verdicts } = decideInMemory(
      state,
      { op: "check", claims, peek: isPeek || isDenied, wantTickets: true },
      nowMs,
    );
    state.takeChanges();

    return checks.map((check) => {
      const refusal = isOverloaded ? "overloaded" : "unavailable";
      const verdict =
        verdicts[local.indexOf(check)] ??
        blindVerdict(check, modeOf(check) === "deny" ? refusal : undefined, nowMs);
      return { check, decision: { ...toDecision(check, verdict), degraded: true }, ticket: verdict.ticket };
    });
  }

  refund(key: string, tickets: Grant[]): void {
    const state = this.#states.get(key);
    if (state) release(state, { op: "release", refund: tickets, keep: [] }, Date.now());
  }
}

/** A verdict that knows nothing of the bucket, and so claims no permits for it. */
function blindVerdict(
  { policy: { rate } }: Check,
  reason: "overloaded" | "unavailable" | undefined,
  nowMs: number,
) {
  const [limit, periodMs] = rate ? [rate.limit, periodMsAt(rate, nowMs)] : [0, 0];
  return {
    reason,
    limit,
    periodMs,
    remaining: 0,
    resetMs: 0,
    retryAfterMs: reason ? RETRY_AFTER_MS : 0,
    waitMs: 0,
    ticket: undefined,
  };
}
