import type { Timing } from "../algorithms/count.ts";
import type { PartialRate, Rate } from "../algorithms/rate.ts";
import type { Failure } from "../error.ts";
import type { TopUp } from "./top-ups.ts";
import type { History } from "./windows.ts";

/*
 * What a Worker and a key's object say to each other.
 *
 * During a deploy new Workers call old objects, and the reverse. So nothing here is given another meaning: a
 * release may add operations and optional fields, and each side ignores the fields it does not know. wire.ts has the
 * names that travel, and deals with the fields that must not be ignored.
 */

/** This stands in place of a policy's name, which cannot contain it. */
export const ALL_POLICIES = "*";

/** Names a bucket. `rate` is the policy's own, which a rate stored for the key overrides. */
export interface BucketRef {
  policy: string;
  rate?: Rate;
  client?: string;
  /** The policy's rates for its plans, and the plan that the caller means, which is "" for none. */
  plans?: Rate[];
  plan?: string;
  anchor?: string;
  /** This is there if the policy has `history`. */
  history?: Pick<History, "key" | "keepMs">;
}

/** Asks one bucket for permits. A command carries the checks of one key. */
export interface Check extends BucketRef {
  /** Only the Worker reads these four: to find the object, to decide if it fails, and to decide without it. */
  key: string;
  onError: "allow" | "deny" | "local";
  leaseMs?: number;
  overdraft?: number;
  cost: number;
  maxWaitMs?: number;
  id?: string;
  blockForMs?: number;
  shadow?: boolean;
  /** The permits may yet be given back, depending on the origin's answer or on other keys. */
  provisional?: boolean;
  /** Its cost will be settled. The proxy gives it an `id` that no other check has had. Only the Worker reads this. */
  isEstimate?: boolean;
  /** It pays for work that was admitted earlier, which a later block does not stop. */
  ignoresBlocks?: boolean;
}

/** Permits that were granted, and all it takes to give them back. The Worker hands a grant in at most once. */
export interface Grant extends Timing {
  policy: string;
  client: string;
  /** A grant cannot be given back once its bucket has been reset or forgotten. */
  bucketUid: number;
  id?: string;
  /** Tells this grant from a later one with the same id. */
  serial?: number;
  /** This much of `permits` came from top-ups, and is not noted with a window. */
  drawn?: TopUp[];
  /** Top-ups paid for all of it, so none of it is in the bucket's queue. */
  isPaid?: true;
  /** The object is waiting to hear whether it stands. */
  provisional?: true;
  /** The Worker counted it by itself, while the object was failing. */
  local?: true;
}

export interface Figures {
  limit: number;
  periodMs: number;
  used: number;
  remaining: number;
  resetMs: number;
}

/** One bucket's answer to one check. */
export interface BucketDecision extends Figures {
  /** It is absent from a grant. Only the Worker's fallback gives the last two. */
  reason?: "limited" | "blocked" | "cost-exceeds-limit" | "overloaded" | "unavailable";
  retryAfterMs: number | null;
  waitMs: number;
  /** The id of a slot or a reservation. The object makes one if the check has none. */
  id?: string;
  unit?: "concurrent-requests";
  replayed?: true;
  /** The wait or the refusal is due to a pause. */
  paused?: true;
  /** The check would be granted if the provisional grants were given back, or the slots. */
  pending?: true;
  /** This says how long a check that may wait would go on being refused. `retryAfterMs` does so for the others. */
  standsMs?: number;
  /** The rate in force, if the key has a rate, a plan or an anchor stored. The Worker goes by it in an outage. */
  rate?: Rate;
  degraded?: true;
  /** It draws on the Worker's lease or overdraft, so its figures are the Worker's best knowledge. */
  estimated?: true;
  /** The grant, if the command had `wantsGrants`. */
  grant?: Grant;
}

/** What an isolate has granted of one bucket by itself. The figures are totals since its lease began. */
export interface LeaseUpdate extends BucketRef {
  leaseId: number;
  overdrawn?: number;
  /** This much of `overdrawn` is known to have been charged. */
  counted?: number;
  renewal?: Renewal;
}

/** Hands in a lease, asks for one, or both. */
export interface Renewal {
  /** A renewal that has been overtaken by one with a higher serial is ignored. */
  serial: number;
  /** The permits that have been granted from all that was lent. */
  used: number;
  /** The isolate may grant this many more of the old lease while it waits for the answer. */
  keep: number;
  /** The size of the next lease, with `keep`. It is 0 for none, and a lease of under `least` is of no use. */
  wanted: number;
  least: number;
  /** At its recent pace, the isolate would use `wanted` in this time. */
  spanMs: number;
  termMs: number;
}

/** The object's answer to an update. */
export interface LeaseState {
  /** The rate in force. */
  rate: Rate;
  /** The permits that nobody holds, and the time until that is all of them. */
  remaining: number;
  resetMs: number;
  /** Only the object may decide until further notice, as under a block. */
  isClosed?: true;
  /** The permits count from the renewal's `used`, and the term from when the renewal was sent. */
  lent?: { permits: number; termMs: number };
}

/** `null` as an end time means never. */
export interface Overrides {
  rates: { policy: string; rate: Rate; endsAtMs: number | null }[];
  blocks: { policy: string | null; client?: string; endsAtMs: number | null }[];
  plan?: { name: string; endsAtMs: number | null; after?: string };
  anchor?: { from: string; endsAtMs: number | null; after?: string };
  topUps?: { policy: string; permits: number; endsAtMs: number | null }[];
}

/** The configured policies as they are in force, under which an inspection shows their buckets. */
export interface Inspecting {
  policies?: BucketRef[];
}

export interface Inspection extends Overrides {
  /** These include lockouts, which are the blocks that `blockFor` started. */
  blocks: (Overrides["blocks"][number] & { lockout?: true })[];
  buckets: (Figures & { policy: string; client?: string; rate: Rate; leased?: number })[];
  pauses?: { policy: string; endsAtMs: number }[];
}

export interface StatedWindow {
  startsAtMs: number;
  endsAtMs: number;
  plan: string | null;
  limit: number;
  used: number;
  fromTopUps: number;
  overage: number;
}

interface Usage extends StatedWindow {
  remaining: number;
  topUps: { id: string | null; permits: number; endsAtMs: number | null }[];
  history: StatedWindow[];
}

/** Until when a key belongs in a directory, as of `atMs`. The two times are equal if it does not. */
export interface Mark {
  atMs: number;
  endsAtMs: number | null;
}

type SlotOperation = [BucketRef & { id: string }, { wasHeld: boolean; remaining: number }];

interface Operations {
  /** Grants all of the checks, or none. Each update gets its lease's state. */
  check: [
    { checks: Check[]; peek?: boolean; wantsGrants?: boolean; leaseUpdates?: LeaseUpdate[] },
    { decisions: BucketDecision[]; leaseStates?: LeaseState[] },
  ];
  updateLeases: [{ leaseUpdates: LeaseUpdate[] }, { leaseStates: LeaseState[] }];
  /** Replaces the `grants` of these checks with ones that are due in `waitMs`. */
  postpone: [{ checks: Check[]; grants: Grant[]; waitMs: number }, { decisions: BucketDecision[] }];
  /** Gives back the permits of `refund`, and makes those of `keep` final. Each refund gets its bucket's figures. */
  handIn: [{ refund: Grant[]; keep: Grant[] }, { figures: (Figures | null)[] }];
  settle: [
    BucketRef & { id: string; cost: number; unlessRepeated?: boolean },
    { settled: boolean; remaining: number },
  ];
  /** `atMs` is when the work was granted, if that was during an outage. */
  charge: [BucketRef & { id?: string; cost: number; atMs?: number }, BucketDecision];
  endSlot: SlotOperation;
  renewSlot: SlotOperation;
  pause: [BucketRef & { durationMs: number }, { endsAtMs: number }];
  topUp: [
    BucketRef & Inspecting & { permits: number; id?: string; durationMs: number | null },
    Inspection & { added: boolean },
  ];
  revokeTopUp: [BucketRef & Inspecting & { id: string }, Inspection & { revoked: number; isKnown: boolean }];
  usage: [BucketRef, Usage];
  usageAt: [BucketRef & { atMs: number }, { windows: (StatedWindow & { client?: string })[]; listing: Mark }];
  /** What is left out stays, and `null` ends the one in force. The buckets of `policies` follow at once. */
  setPlan: [
    { plan?: string | null; anchor?: string | null; durationMs: number | null; policies: BucketRef[] },
    Inspection,
  ];
  setRate: [
    BucketRef & { partial: PartialRate | null; ifAbsent: boolean; reset: boolean; durationMs: number | null },
    { applied: boolean; rate: Rate | null },
  ];
  getRate: [BucketRef, { rate: Rate | null }];
  block: [Inspecting & { policy?: string; durationMs: number | null }, Inspection];
  unblock: [Inspecting & { policy?: string }, Inspection];
  lift: [Inspecting & { only: "block" | "lockout" | "pause"; policy?: string; client?: string }, Inspection];
  reset: [Inspecting & { policy?: string }, Inspection];
  inspect: [Inspecting, Inspection];
  getOverrides: [unknown, Overrides & { mark: Mark }];
  /** Only a directory gets these two. */
  file: [{ marks: [key: string, mark: Mark][] }, Record<never, never>];
  listFiled: [{ after?: string; limit: number }, { keys: string[] }];
}

/** What an operation does to what is stored: nothing, a change of counts, or a change of rates, blocks or bans. */
export type Effect = "reads" | "counts" | "configures";

export type Op = keyof Operations;
export type Command<O extends Op = Op> = { [Name in O]: { op: Name } & Operations[Name][0] }[O];
/** The reply to a change has a mark, if the key has overrides or had any. So has one that brings spent top-ups back. */
export type Reply<O extends Op = Op> = Operations[O][1] & { mark?: Mark };

export interface KeyObjectProtocol {
  /** Carries out each command separately and in order. The text is wire.ts's: `Command[]` in, `Replies` out. */
  run(commands: string): Promise<string>;
}

export type Replies = (Reply | Failure)[];
