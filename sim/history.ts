/*
 * What an observer outside Weir saw of one run. The world and the clients write it, and it is all that the oracle
 * reads. Times are those of the world's true clock, which no isolate or object has.
 */

import type { Finding } from "./oracle/stories.ts";

/** A rate as the scenario states it. Within one policy, each has a limit of its own, by which a decision names it. */
export interface Rate {
  algorithm: "token-bucket" | "sliding-window" | "fixed-window" | "smooth";
  scope: "overall" | "per-client";
  limit: number;
  periodMs: number;
  burst?: number;
  maxBurstMs?: number;
  warmupMs?: number;
}

export interface Policy {
  /** Every rate that a deploy or an admin may give it. */
  rates: Rate[];
  blockForMs: number;
  /** Each is 0 if it is off. */
  leaseMs: number;
  overdraft: number;
  onError: "allow" | "deny" | "local";
}

/** One limit that a request had to pass. */
export interface Part {
  key: string;
  policy: string;
  client?: string;
  cost: number;
  maxWaitMs: number;
  /** What the request turned out to cost, if a settlement or the origin's answer changed that. */
  finalCost?: number;
  decision?: {
    allowed: boolean;
    reason?: string;
    limit: number;
    retryAfterMs: number | null;
    replayed?: true;
    degraded?: true;
    estimated?: true;
  };
}

export interface Request {
  kind: string;
  isolate: number;
  parts: Part[];
  /** Requests with one id are tries of one job, which reaches the origin once. */
  id?: string;
  startMs: number;
  /** How long it was made to wait. The rest of its time went on calls. */
  heldMs: number;
  /** When it reached the origin, was refused, or was given up. It has none if its isolate died first. */
  endMs?: number;
  outcome?: "forwarded" | "refused" | "left";
  /** When it had made its last call, if it got that far. */
  closedMs?: number;
}

/** Something that an admin did to a key. It may or may not have taken effect if it has no `endMs`. */
export interface Change {
  op: "block" | "unblock" | "reset" | "setRate";
  key: string;
  policy: string;
  durationMs: number;
  startMs: number;
  endMs?: number;
}

/** Something that went wrong with a key's object or a call to it. */
export interface Fault {
  kind: string;
  key: string;
  atMs: number;
  isCrash: boolean;
}

export interface History {
  policies: Record<string, Policy>;
  /** No clock is further than this from the true one. */
  skewMs: number;
  /** No call that is free of faults takes longer than this, there and back. */
  roundTripMs: number;
  /** No call takes effect, or is given up, later than this after it was made. */
  longestCallMs: number;
  requests: Request[];
  changes: Change[];
  faults: Fault[];
  /** When each isolate that died did so. */
  deaths: { isolate: number; atMs: number }[];
  /** The keys that still had storage when nothing was left to happen. */
  leftovers: string[];
  /** What the referees of the objects and the auditors of the isolates found, and how much they judged. */
  findings: Finding[];
  judged: Record<string, number>;
}
