/*
 * The model says what a key's object must answer. It imports nothing from src/, so it cannot share a mistake with it,
 * and it is written to be plain and not fast. These are the shapes that it reads off the wire.
 */

export interface Rate {
  algorithm: "token-bucket" | "sliding-window" | "fixed-window" | "smooth" | "concurrency";
  scope: "overall" | "per-client";
  limit: number;
  /** Text is a number of calendar months, such as "month" or "3 months". */
  periodMs: number | string;
  burst?: number;
  maxBurstMs?: number;
  warmupMs?: number;
  coldFactor?: number;
  timeZone?: string;
  anchor?: string;
  isAnchorFromCheck?: true;
  plan?: string;
}

export type PartialRate = Partial<Rate> & { limit: number; maxHoldMs?: number };

export interface BucketRef {
  policy: string;
  rate?: Rate;
  client?: string;
  plans?: Rate[];
  plan?: string;
  anchor?: string;
}

export interface Check extends BucketRef {
  key: string;
  cost: number;
  onError?: "allow" | "deny" | "local";
  leaseMs?: number;
  overdraft?: number;
  maxWaitMs?: number;
  id?: string;
  blockForMs?: number;
  shadow?: boolean;
  provisional?: boolean;
  ignoresBlocks?: boolean;
}

export interface Figures {
  limit: number;
  periodMs: number;
  used: number;
  remaining: number;
  resetMs: number;
}

/** What the object hands out for a grant. The model takes it for a name, and reads only how much is given back. */
export interface SentGrant {
  permits: number;
  id?: string;
}

export interface BucketDecision extends Figures {
  reason?: string;
  retryAfterMs: number | null;
  waitMs: number;
  id?: string;
  unit?: string;
  replayed?: true;
  paused?: true;
  pending?: true;
  standsMs?: number;
  degraded?: true;
  estimated?: true;
  grant?: SentGrant;
}

export interface Renewal {
  serial: number;
  used: number;
  keep: number;
  wanted: number;
  least: number;
  spanMs: number;
  termMs: number;
}

export interface LeaseUpdate extends BucketRef {
  leaseId: number;
  overdrawn?: number;
  counted?: number;
  renewal?: Renewal;
}

export interface LeaseState {
  rate: Rate;
  remaining: number;
  resetMs: number;
  isClosed?: true;
  lent?: { permits: number; termMs: number };
}

/** The fields of every command that an observer of the wire needs. */
export interface Command {
  op: string;
  checks?: Check[];
  peek?: boolean;
  leaseUpdates?: LeaseUpdate[];
  /** The simulator adds this to follow a command from its caller to the wire. */
  trace?: number;
}

export interface Reply {
  decisions?: BucketDecision[];
  leaseStates?: LeaseState[];
  error?: { status: number };
}

/** The docs allow more than one answer here, so the model stops judging the key. */
export class Doubt extends Error {}

/** Stands for a part of an answer that is not promised. */
export const ANYTHING = Symbol("anything");

/** The command must fail with this status, and change nothing. */
export class Rejection extends Error {
  readonly status: number;

  constructor(status: number) {
    super();
    this.status = status;
  }
}

export const hasSlots = (rate: Rate | undefined) => rate?.algorithm === "concurrency";

export const sum = <Item>(items: readonly Item[], amountOf: (item: Item) => number) =>
  items.reduce((total, item) => total + amountOf(item), 0);

export const orNull = (endsAtMs: number) => (endsAtMs === Infinity ? null : endsAtMs);
