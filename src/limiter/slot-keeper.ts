import { type Clock, sleep } from "../clock.ts";

/** A slot that has been granted, wherever its object is asked from. */
export interface Slot {
  holdMs: number;
  /** Its caller may use the name again at once, so a late release could free the slot of other work. */
  isNamedByCaller?: boolean;
  /** Resolves false if the slot has run out. */
  renew(): Promise<boolean>;
  release(): Promise<unknown>;
}

/** Two renewals in a row can then fail without the slot being lost. */
const RENEWALS_PER_HOLD = 3;
/** Node.js fires a timer of over 24 days at once, which would renew a long slot without a pause. */
const MAX_GAP_MS = 86_400_000;
/** A call that fails sooner than this was not a timeout. */
const QUICK_MS = 1000;
/** A call that still fails is tried again after each of these. They fit in the 30 s that outlast a request. */
const RETRY_PAUSES_MS = [250, 1000, 4000, 15_000];

export const renewalGapMs = (holdMs: number) => Math.min(holdMs / RENEWALS_PER_HOLD, MAX_GAP_MS);

/** A Worker's `ctx`. */
export interface Lifetime {
  waitUntil(promise: Promise<unknown>): void;
}

interface Keeping {
  /** When the slots were asked for. Their time has been running at most since then. */
  sinceMs?: number;
  onLost?: () => void;
  /** Says that the visitor has left, which abandons the slots. */
  left?: AbortSignal;
  lifetime?: Lifetime;
}

/** Slots that are renewed from now until they are released or abandoned. */
export class HeldSlots {
  readonly #slots: Slot[];
  readonly #clock: Clock;
  readonly #left: AbortSignal | undefined;
  readonly #stopRenewals: (() => void)[];
  #cancelDeadline = () => {};
  #released: Promise<void> | undefined;
  #finish = () => {};

  constructor(slots: Slot[], clock: Clock, keeping: Keeping = {}) {
    this.#slots = slots;
    this.#clock = clock;
    this.#left = keeping.left;
    this.#stopRenewals = slots.map((slot) => keepRenewing(slot, clock, keeping));
    // A Worker whose visitor has left lives on only for work that it has declared by then.
    keeping.lifetime?.waitUntil(new Promise<void>((resolve) => (this.#finish = resolve)));
    if (this.#left?.aborted) this.abandon();
    else this.#left?.addEventListener("abort", this.abandon);
  }

  /**
   * Work goes on when nobody waits for it, so its slots stay held until they are released. But it may never end, so they
   * are not renewed. If the request is killed meanwhile, they run out just the same.
   */
  readonly abandon = (): void => {
    this.#stop();
    this.releaseAfter(Math.min(Math.max(...this.#slots.map(({ holdMs }) => holdMs)), MAX_GAP_MS));
  };

  /** Sets the time by which the slots are released at the latest, in place of any earlier one. */
  releaseAfter(durationMs: number): void {
    this.#cancelDeadline();
    if (!this.#released) this.#cancelDeadline = this.#clock.after(durationMs, this.release);
  }

  /** This may be called again, and never rejects. It does not wait for the later tries of a release that fails. */
  readonly release = (): Promise<void> => (this.#released ??= this.#release());

  async #release(): Promise<void> {
    this.#stop();
    const tries = this.#slots.map((slot) => tryTwice(this.#clock, slot.release));
    const laterTries = this.#slots.map(({ release, isNamedByCaller }, at) =>
      tries[at]?.catch(() => (isNamedByCaller ? undefined : tryLater(this.#clock, release))),
    );
    void Promise.all(laterTries).then(this.#finish);
    await Promise.allSettled(tries);
  }

  #stop(): void {
    this.#left?.removeEventListener("abort", this.abandon);
    this.#cancelDeadline();
    for (const stop of this.#stopRenewals) stop();
  }
}

/** Repeats a call that has failed and is safe to repeat, until it succeeds. It never rejects. */
export async function tryLater(clock: Clock, call: () => Promise<unknown>): Promise<void> {
  for (const pauseMs of RETRY_PAUSES_MS) {
    await sleep(clock, pauseMs);
    const [{ status }] = await Promise.allSettled([call()]);
    if (status === "fulfilled") return;
  }
}

/** Repeats a call at once if it fails. One that failed slowly is not repeated, as somebody is waiting for it. */
export async function tryTwice<Answer>(clock: Clock, call: () => Promise<Answer>): Promise<Answer> {
  const sinceMs = clock.now();
  return call().catch((error) => (clock.now() - sinceMs < QUICK_MS ? call() : Promise.reject(error)));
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
