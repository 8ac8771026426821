import { algorithmOf } from "../../algorithms/algorithms.ts";
import type { Rate } from "../../algorithms/rate.ts";
import type { LeaseState } from "../../engine/protocol.ts";

/** A call that is away. */
export interface Question {
  serial: number;
  /** The most that it can take from the bucket. */
  permits: number;
  /** All of these had been taken before it left, so its answer accounts for them. */
  takenBefore: number;
}

/**
 * What an isolate last heard of a bucket, less all that it may have taken since. If no other isolate uses the bucket,
 * at least this much is free there, however its calls overtake each other.
 */
export class Word {
  rate: Rate;
  /** Permits that this isolate has taken from the bucket: granted, overdrawn or leased. */
  #taken = 0;
  /** Permits that the calls in flight may take. */
  #asked = 0;
  /** `#taken` at which the bucket is empty. */
  #maxTaken: number;
  #fullAtMs = 0;
  #isClosed = false;
  #serial = 0;
  #heardThroughSerial = 0;

  /** With no word yet, the bucket is taken to be full. */
  constructor(rate: Rate) {
    this.rate = rate;
    this.#maxTaken = this.capacity;
  }

  get capacity(): number {
    return algorithmOf(this.rate).capacity(this.rate);
  }

  get remaining(): number {
    return Math.max(0, this.#maxTaken - this.#taken);
  }

  /** The permits that remain even if every call in flight is granted. */
  get room(): number {
    return this.remaining - this.#asked;
  }

  /** Takes the bucket to be full again, once the time that the object gave for that has passed. */
  refill(nowMs: number): void {
    if (this.#asked === 0 && !this.#isClosed && nowMs >= this.#fullAtMs)
      this.#maxTaken = this.#taken + this.capacity;
  }

  spend(permits: number): void {
    this.#taken += permits;
  }

  ask(permits: number): Question {
    this.#asked += permits;
    return { serial: ++this.#serial, permits, takenBefore: this.#taken };
  }

  /** The call has ended, and took `permits`. */
  hear(question: Question, permits: number, allowance: LeaseState | undefined, nowMs: number): void {
    this.#asked -= question.permits;
    this.#taken += permits;
    if (!allowance) return;
    this.#fullAtMs = Math.max(this.#fullAtMs, nowMs + allowance.resetMs);
    if (question.serial <= this.#heardThroughSerial) return;
    this.#heardThroughSerial = question.serial;
    this.rate = allowance.rate;
    this.#isClosed = allowance.isClosed === true;
    this.#maxTaken = question.takenBefore + permits + allowance.remaining;
  }

  /** Takes the bucket to be empty, until a call that has yet to leave says otherwise. */
  doubt(): void {
    this.#heardThroughSerial = this.#serial;
    this.#isClosed = true;
    this.#maxTaken = this.#taken;
  }
}
