/* What customers, holders of slots and those who pause noted of a run. As in the history, times are the true ones. */

/** One try of one operation. One that got no answer has no `endMs`, and may or may not have taken effect. */
export interface Call<Answer> {
  startMs: number;
  endMs?: number;
  answer?: Answer;
}

/** What a check, a charge or a peek said of a quota. */
export interface Figures {
  allowed: boolean;
  limit: number;
  used: number;
  remaining: number;
  replayed?: true;
}

/** What an admin was told of a key. */
export interface Report {
  added?: boolean;
  topUps?: { permits: number }[];
  warning?: string;
}

export type Plan = "free" | "pro";

export interface Spend {
  op: "check" | "charge" | "peek";
  cost: number;
  plan?: Plan;
  /** They all have one id, if there is more than one. */
  tries: Call<Figures>[];
  settlement?: { cost: number; tries: Call<unknown>[] };
}

export interface TopUp {
  permits: number;
  durationMs: number;
  tries: Call<Report>[];
}

export interface PlanChange extends Call<Report> {
  plan: Plan | null;
  durationMs: number;
}

export interface Customer {
  key: string;
  limits: Record<Plan, number>;
  /** One of its windows starts at `startMs`, and those that the run meets are `lengthMs` long or reach beyond it. */
  window: { startMs: number; lengthMs: number };
  hasIds: boolean;
  hasStoredAnchor: boolean;
  spends: Spend[];
  topUps: TopUp[];
  planChanges: PlanChange[];
  inspections: Call<Report>[];
}

export type Listing = Call<{ keys: { key: string }[] }>;

/** One attempt to do some work in a slot. */
export interface Holder {
  startMs: number;
  /** When it was last answered about taking a slot, and how the limit on concurrency decided. */
  decidedMs?: number;
  decision?: { allowed: boolean; degraded?: true };
  /** Whether it went to work, which a rate may have kept it from. */
  isWorking: boolean;
  /** When it asked for the slot, or for the latest renewal that it was granted. */
  renewedMs: number;
  lostMs?: number;
  /** When the work ended, if the holder lived that long. */
  doneMs?: number;
  /** When it heard that its slot was released. */
  freedMs?: number;
  /** When it stopped making calls, by ending or by dying. */
  closedMs?: number;
  isolate: number;
}

export interface Pool {
  key: string;
  limit: number;
  maxHoldMs: number;
  holders: Holder[];
}

export interface Pause extends Call<unknown> {
  durationMs: number;
}

/** A `set-policy`. It has no `limit` if it ends the change before it. */
export interface PolicyChange extends Call<unknown> {
  limit?: number;
  durationMs: number;
}
