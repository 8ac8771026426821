import type { Rate } from "../../algorithms/rate.ts";
import type { BucketDecision, BucketRef, Command, Inspection, Reply } from "../../engine/protocol.ts";
import { BoundedMap } from "../bounded-map.ts";

const MAX_KEYS = 10_000;
const MAX_BUCKETS_PER_KEY = 128;

/** What an object last said of one bucket. */
export interface News {
  bucket: BucketRef;
  /** The rate in force, if it is due to something that is stored with the key. */
  rate?: Rate;
  used: number;
  /** This includes top-ups. A block or a pause hides it. */
  remaining?: number;
  stop?: { op: "block" | "pause"; endsAtMs: number };
  atMs: number;
  refusedAtMs?: number;
  serial: number;
}

type Figures = Pick<News, "used" | "remaining"> & Partial<News>;

/** What an isolate has heard of each bucket, so that it need not start from nothing when the object fails. */
export class Heard {
  /** Counts what has been heard. A call notes it on leaving, to tell later which answers came while it was away. */
  serial = 0;
  readonly #byKey = new BoundedMap<string, Map<string, News>>(MAX_KEYS);

  of(key: string, { policy, client }: BucketRef): News | undefined {
    const known = this.#byKey.get(key);
    return (client !== undefined && known?.get(nameOf(policy, client))) || known?.get(nameOf(policy));
  }

  note(key: string, command: Command, reply: Reply, askedAtSerial: number, nowMs: number): void {
    const note = (bucket: BucketRef, figures: Figures) =>
      this.#note(key, bucket, figures, askedAtSerial, nowMs);
    if (command.op === "check") {
      for (const [at, decision] of (reply as Reply<"check">).decisions.entries())
        note(command.checks[at] as BucketRef, figuresOf(decision, nowMs));
    } else if (command.op === "charge" || command.op === "settle") {
      const { used = 0, remaining } = reply as Partial<BucketDecision>;
      note(command, { used, remaining });
    } else if (command.op === "handIn") {
      for (const [at, figures] of (reply as Reply<"handIn">).figures.entries()) {
        const known = this.of(key, command.refund[at] as BucketRef);
        if (known && figures) note(known.bucket, { used: figures.used ?? 0, remaining: figures.remaining });
      }
    } else if ("buckets" in reply) {
      // An admin's change answers with all of the key's state, and outdates any refusal before it.
      if (command.op !== "inspect") this.#byKey.delete(key);
      for (const { policy, client, rate, used = 0, remaining } of reply.buckets)
        note({ policy, client, rate }, { rate, used, remaining, stop: blockOn(policy, reply) });
    }
    // An allowance has the later figures, as it is made after the checks and after any lease.
    if ("leaseStates" in reply && "leaseUpdates" in command) {
      for (const [at, { isClosed, remaining }] of reply.leaseStates?.entries() ?? [])
        if (!isClosed) note(command.leaseUpdates?.[at] as BucketRef, { used: 0, remaining });
    }
  }

  #note(key: string, bucket: BucketRef, figures: Figures, askedAtSerial: number, atMs: number): void {
    const last = this.of(key, bucket);
    // Of two calls that were away together, either may have been decided last. The lower figure is the safe one.
    const isRival = last && last.serial > askedAtSerial;
    if (isRival && (last.remaining ?? 0) < (figures.remaining ?? 0)) return;
    const news = { ...last, ...figures, bucket, atMs, serial: ++this.serial };
    const isPerClient = (news.rate ?? bucket.rate)?.scope === "per-client";
    const known = this.#byKey.get(key) ?? new BoundedMap(MAX_BUCKETS_PER_KEY);
    this.#byKey.set(key, known.set(nameOf(bucket.policy, isPerClient ? bucket.client : undefined), news));
  }
}

/** A policy's name has no space, so no two buckets have the same name here. */
const nameOf = (policy: string, client?: string) => policy.toLowerCase() + (client ? ` ${client}` : "");

function figuresOf(decision: BucketDecision, nowMs: number): Figures {
  const { rate, used = 0, remaining, reason, paused, retryAfterMs, waitMs } = decision;
  const figures: Figures = { rate, used, remaining, stop: undefined };
  if (reason === "limited" || reason === "blocked") figures.refusedAtMs = nowMs;
  if (reason !== "blocked" && !paused) return figures;
  const endsAtMs = nowMs + waitMs + (retryAfterMs ?? Infinity);
  return {
    ...figures,
    remaining: undefined,
    stop: { op: reason === "blocked" ? "block" : "pause", endsAtMs },
  };
}

function blockOn(policy: string, { blocks }: Inspection): News["stop"] {
  const binding = blocks.filter((block) => (block.policy ?? policy) === policy && block.client === undefined);
  const endsAtMs = Math.max(0, ...binding.map((block) => block.endsAtMs ?? Infinity));
  return { op: "block", endsAtMs };
}
