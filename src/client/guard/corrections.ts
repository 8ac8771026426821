import { type Lifetime, tryLater, tryTwice } from "../../limiter/slot-keeper.ts";
import { logOutage } from "../../log.ts";
import type { CheckRequest, Decision } from "../../operations/public-types.ts";
import { countsStatus } from "../../rules/rule.ts";
import { clockOf, connect } from "../transports/transport.ts";
import type { Call, StatedCheck } from "./call.ts";

/** The runtime lets work outlast its request by 30 s, and the call needs some of that. */
const MAX_LINGER_MS = 25_000;

/** A check whose true cost the handler may state. */
export interface Estimate {
  policy: string;
  settle(cost: number): Promise<void>;
}

/** A granted check that has an id, by which it can be corrected once. */
interface Correctable {
  check: CheckRequest;
  stated: StatedCheck;
  decision: Decision;
  correcting?: Promise<void>;
}

export type Corrections = ReturnType<typeof correctionsOf>;

/** Corrects the checks of one request afterwards: to the cost that its handler states, or to 0 if it does not count. */
export function correctionsOf(call: Call, decisions: Decision[], countStatus: Set<number> | undefined) {
  const [send, clock] = [connect(call.transport)(), clockOf(call.transport)];
  const all = decisions.flatMap((decision, at): Correctable[] => {
    const [check, stated] = [call.checks[at] as CheckRequest, call.stated[at] as StatedCheck];
    return decision.unit || check.id == null ? [] : [{ check, stated, decision }];
  });
  const estimates = all.filter(({ stated }) => stated.settle);
  const isOpen = () => estimates.some(({ correcting }) => !correcting);
  const work: Promise<unknown>[] = [];
  let lifetime: Lifetime | undefined;
  let stopLingering = () => {};

  function correct(one: Correctable, cost: number, unlessRepeated?: boolean): Promise<void> {
    one.correcting ??= tell(one, cost, unlessRepeated);
    if (!isOpen()) stopLingering();
    return one.correcting;
  }

  /** This does not wait for the later tries of a call that fails. */
  async function tell({ check, stated, decision }: Correctable, cost: number, unlessRepeated?: boolean) {
    const { policy, key, client, id, plan, anchor, cost: estimate = 1 } = check;
    // A shadow check that would have been refused took nothing.
    if (cost === estimate || decision.wouldRefuse) return;
    const settle = () => send("settle", { policy, key, client, id, cost, unlessRepeated, plan, anchor });
    // An id that was undone is free for its caller to use again, so a second try could undo other work.
    const mayRepeat = stated.id == null || cost > 0;
    const trying = mayRepeat ? tryTwice(clock, settle) : settle();
    const done = trying.catch((error) => {
      logOutage("settle-failed", error, { policy: decision.policy });
      return mayRepeat ? tryLater(clock, settle) : undefined;
    });
    work.push(done);
    lifetime?.waitUntil(done);
    await Promise.allSettled([trying]);
  }

  return {
    estimates: estimates.map(
      (one): Estimate => ({ policy: one.decision.policy, settle: (cost) => correct(one, cost) }),
    ),
    /** Whether an estimate has yet to be settled. */
    isOpen,

    keepAliveBy(given: Lifetime | undefined): void {
      lifetime = given;
      for (const done of work) lifetime?.waitUntil(done);
    },

    /** Under `countStatus`, gives back a request that does not count. A handler that threw has no status. */
    async judge(status: number | undefined): Promise<void> {
      if (!countStatus || (status !== undefined && countsStatus({ countStatus }, status))) return;
      // Under the caller's own id, the permits may be those of an earlier request, or be in use by a later one.
      const own = all.filter(({ stated, decision }) => stated.id == null || !decision.replayed);
      await Promise.all(own.map((one) => correct(one, 0, one.stated.id != null)));
    },

    /** Keeps the Worker alive when its visitor has left, as a handler that was writing the body settles only later. */
    linger(): void {
      if (!lifetime || !isOpen()) return;
      const lingering = new Promise<void>((resolve) => {
        const cancel = clock.after(MAX_LINGER_MS, resolve);
        stopLingering = () => {
          cancel();
          resolve();
        };
      });
      lifetime.waitUntil(lingering);
    },
  };
}
