import { isSamePlans, isSameRate } from "../algorithms/rate.ts";
import type { BucketDecision, Check, Command, Op, Replies, Reply } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import type { Host } from "./host.ts";

/**
 * Carries out commands on keys. The objects are one backend and memory is another. Shared calls, the fallback, the
 * refusal cache and leases each wrap a backend and are one, so any of them can be left out.
 */
export interface Backend {
  /** Rejects with a `WeirError`, which is a `NoAnswer` if the key's object failed. */
  send(key: string, command: Command): Promise<Reply>;
  /** A refusal of these checks that is known without asking, if there is one. */
  recall?(key: string, checks: Check[]): BucketDecision[] | undefined;
  /** Grants checks of several keys without asking, if it can grant them all. */
  grantTogether?(checks: Check[]): BucketDecision[] | undefined;
  /** Notes that these checks will follow, if it could grant them and all that it has noted. Returns how to drop the note. */
  earmark?(checks: Check[]): (() => void) | undefined;
}

/** A backend that can take several commands in one call. Each has its own reply or failure. */
export interface BatchBackend extends Backend {
  readonly timeoutMs: number;
  sendAll(key: string, commands: Command[]): Promise<Replies>;
}

/** What the limiter's functions work with. */
export interface Context {
  backend: Backend;
  host: Host;
}

/** Sends a command, and gives its reply the type that goes with it. */
export function ask<O extends Op>(backend: Backend, key: string, command: Command<O> & { op: O }) {
  return backend.send(key, command as Command) as Promise<Reply<O>>;
}

/** Whether two checks state their policy's rates alike, and mean the same one of them. */
export function hasSameRates(a: Check, b: Check): boolean {
  const isRateSame = a.rate === b.rate || Boolean(a.rate && b.rate && isSameRate(a.rate, b.rate));
  return isRateSame && a.plan === b.plan && a.anchor === b.anchor && isSamePlans(a.plans, b.plans);
}

/** The runtime's messages for a queue that is too long all begin so. */
export const QUEUE_TOO_LONG = "Durable Object is overloaded";

/** The key's object failed, or did not answer in time. `cause` says which. */
export class NoAnswer extends WeirError {
  readonly isTimeout: boolean;

  constructor(cause: unknown, isTimeout = false) {
    super(503, "the key's object did not answer; this may or may not have taken effect", { cause });
    this.isTimeout = isTimeout;
  }

  static after(timeoutMs: number): NoAnswer {
    return new NoAnswer(new Error(`no answer within ${timeoutMs} ms`), true);
  }

  /**
   * Whether the object's queue is too long. The runtime also sets `overloaded` when memory or storage fails, or the
   * whole account is busy. That is no fault of this key's, and only the message tells them apart.
   */
  get isOverloaded(): boolean {
    const { overloaded, message } = (this.cause ?? {}) as { overloaded?: boolean; message?: string };
    return overloaded === true && String(message).includes(QUEUE_TOO_LONG);
  }
}
