import { countResponse, isError, LATE_MS, noOriginCounts } from "./origin-counts.ts";
import type { CallNotes, OriginCounts, ResponseClass } from "./protocol.ts";

export interface Call {
  beganAtMs: number;
}

/** What came of a call to the origin. */
export interface Outcome {
  /** There is none if the visitor broke the call off. */
  kind?: ResponseClass;
  latencyMs?: number;
  answer?: Response | Error;
}

/** With these values of `CF-Cache-Status`, Cloudflare answered whether or not the origin could. */
const FROM_CACHE = ["HIT", "STALE", "UPDATING"];

/** The calls that an isolate has at the origin, and what has come of its calls since its last report. */
export class OriginCalls {
  /**
   * The oldest comes first. A call leaves when it ends or is found late, so one that dies with its request is counted
   * all the same, and is not kept for ever.
   */
  readonly #waiting = new Set<Call>();
  #counts: Required<OriginCounts> | undefined;
  #notes: CallNotes = { cached: 0 };

  get isAnyWaiting(): boolean {
    return this.#waiting.size > 0;
  }

  begin(nowMs: number): Call {
    const call = { beganAtMs: nowMs };
    this.#waiting.add(call);
    this.#openCounts().requests++;
    return call;
  }

  end(call: Call, { kind, latencyMs, answer }: Outcome, nowMs: number): void {
    // The origin owes an answer even to a visitor who has left, so such a call goes on waiting.
    if (!kind) return;
    const wasWaiting = this.#waiting.delete(call);
    if (wasWaiting && (kind === "timeout" || isLate(call, nowMs))) this.#countLate(call);
    countResponse(this.#openCounts(), kind, latencyMs);
    if (isError(kind)) this.#notes.failedAtMs = Math.max(this.#notes.failedAtMs ?? 0, call.beganAtMs);
    else if (isFromCache(answer)) this.#notes.cached++;
  }

  /** Gives what there is to report, and begins afresh. */
  take(nowMs: number): { origin?: OriginCounts; notes: CallNotes } {
    for (const call of this.#waiting) {
      if (!isLate(call, nowMs)) break;
      this.#waiting.delete(call);
      this.#countLate(call);
    }
    const taken = { origin: this.#counts, notes: this.#notes };
    this.#counts = undefined;
    this.#notes = { cached: 0 };
    return taken;
  }

  #countLate({ beganAtMs }: Call): void {
    this.#openCounts().late++;
    this.#notes.lateSinceMs = Math.min(this.#notes.lateSinceMs ?? Infinity, beganAtMs);
  }

  #openCounts(): Required<OriginCounts> {
    this.#counts ??= noOriginCounts();
    return this.#counts;
  }
}

const isLate = ({ beganAtMs }: Call, nowMs: number) => nowMs - beganAtMs >= LATE_MS;

const isFromCache = (answer: Outcome["answer"]) =>
  answer !== undefined &&
  "headers" in answer &&
  FROM_CACHE.includes(answer.headers.get("CF-Cache-Status") ?? "");
