import type { Clock } from "../clock.ts";

/** A slot that has been granted, wherever its object is asked from. */
export interface Slot {
  holdMs: number;
  /** Resolves false if the slot has run out. */
  renew(): Promise<boolean>;
  release(): Promise<unknown>;
}

/** Two renewals in a row can then fail without the slot being lost. */
const RENEWALS_PER_HOLD = 3;
/** Node.js fires a timer of over 24 days at once, which would renew a long slot without a pause. */
const MAX_GAP_MS = 86_400_000;

export const renewalGapMs = (holdMs: number) => Math.min(holdMs / RENEWALS_PER_HOLD, MAX_GAP_MS);

interface Keeping {
  /** When the slots were asked for. Their time has been running at most since then. */
  sinceMs?: number;
  onLost?: () => void;
}

/**
 * Renews slots until the returned function is called, which releases them. That may be called any number of times, and
 * never rejects: a slot that cannot be released runs out.
 */
export function keepSlots(slots: Slot[], clock: Clock, keeping: Keeping = {}): () => Promise<void> {
  const stops = slots.map((slot) => keepRenewing(slot, clock, keeping));
  let released: Promise<void> | undefined;
  async function release(): Promise<void> {
    for (const stop of stops) stop();
    await Promise.allSettled(slots.map((slot) => slot.release()));
  }
  return () => (released ??= release());
}

function keepRenewing(slot: Slot, clock: Clock, { sinceMs = clock.now(), onLost }: Keeping): () => void {
  let isKept = true;
  let heldUntilMs = sinceMs + slot.holdMs;
  let cancel = scheduleRenewal();
  function scheduleRenewal(): () => void {
    return clock.after(Math.max(0, Math.min(renewalGapMs(slot.holdMs), heldUntilMs - clock.now())), renew);
  }
  function stop(): void {
    isKept = false;
    cancel();
  }
  function lose(): void {
    if (isKept) onLost?.();
    stop();
  }
  function renew(): void {
    const askedAtMs = clock.now();
    if (askedAtMs >= heldUntilMs) return void lose();
    // The next renewal does not wait for this one, which may hang.
    cancel = scheduleRenewal();
    slot.renew().then(
      (isHeld) => {
        if (isHeld) heldUntilMs = Math.max(heldUntilMs, askedAtMs + slot.holdMs);
        else lose();
      },
      () => {},
    );
  }
  return stop;
}
