import { BoundedMap } from "../limiter/bounded-map.ts";
import type { Host } from "../limiter/host.ts";
import { FILE, kindOf, withoutNumbers, workOf } from "./kinds.ts";
import { hashOf } from "./places.ts";
import type { CallSample, LoadNews, LoadReport } from "./protocol.ts";
import { Sample } from "./sample.ts";

/** A call that is under way says so this often. One that stops has died with its request, as its visitor has left. */
export const HEARTBEAT_MS = 2000;
const [SAMPLED_CALLS, SAMPLED_ON_CALM_DAYS] = [24, 10];
const SAMPLED_LATE_CALLS = 4;
const KNOWN_KINDS = 200;
/** The calls under way are looked through no more often than this, as there may be thousands. */
const LOOK_EVERY_MS = 100;

/** One path that hangs looks like trouble all day, so only so many reports may be hurried in vain. */
const [MAX_HURRIES, HURRY_REGAINED_MS] = [12, 20_000];

/** What the watch needs to know of a request. */
export interface Watched {
  form: string;
  path: string;
  visitor: number;
  /** A health check or a monitoring probe is often answered well by an origin that is full. */
  isExempt: boolean;
}

export interface Call {
  request: Watched;
  beganAtMs: number;
  aliveAtMs: number;
  durationMs?: number;
  isFailed?: boolean;
}

/** One isolate's calls to the origin: how many there are, how they end, and whether they are late. */
export class Watch {
  readonly #host: Host;
  /** The oldest comes first. */
  readonly #underWay = new Set<Call>();
  /** These are set apart, so that one path that hangs cannot use up `maxInFlight`. */
  readonly #lingering = new Set<Call>();
  readonly #id: number;
  readonly #lateAfterMs = new BoundedMap<string, number>(KNOWN_KINDS);
  readonly #ended: Sample<Call>;
  readonly #endedFiles: Sample<Call>;
  #busy = { ms: 0, untilMs: 0 };
  #reportedAtMs = 0;
  #sent = 0;
  #served = 0;
  #hurries = MAX_HURRIES;
  #failures = 0;
  /** When the newest of the answered calls began. An older one was overtaken, so it is not waiting in a queue. */
  #answeredUpToMs = 0;
  #look = { atMs: 0, isLate: false };

  constructor(host: Host) {
    this.#host = host;
    this.#id = host.random();
    this.#ended = new Sample(SAMPLED_CALLS, host);
    this.#endedFiles = new Sample(SAMPLED_CALLS, host);
  }

  begin({ form, path, visitor, isExempt }: Watched): Call {
    // A sample outlives its request, so it must not hold on to all of that, which may include a body.
    const request = { form, path, visitor, isExempt };
    const nowMs = this.#addBusyTime();
    const call = { request, beganAtMs: nowMs, aliveAtMs: nowMs };
    this.#underWay.add(call);
    this.#sent += workOf(request.form);
    return call;
  }

  /** This is the call's heartbeat. */
  keep(call: Call): void {
    call.aliveAtMs = this.#addBusyTime();
    const lateAfterMs = this.#lateAfterMsOf(call);
    const leadMs = Math.max(HEARTBEAT_MS / 2, lateAfterMs < Infinity ? lateAfterMs : 0);
    if (this.#answeredUpToMs > call.beganAtMs + leadMs && this.#underWay.delete(call))
      this.#lingering.add(call);
  }

  /** An outcome of "none" says nothing of the origin, as Cloudflare's cache answered. */
  end(call: Call, outcome: "answered" | "failed" | "none"): void {
    const nowMs = this.#addBusyTime();
    if (!this.#underWay.delete(call)) this.#lingering.delete(call);
    if (outcome === "none") return;
    const { form, isExempt } = call.request;
    call.durationMs = nowMs - call.beganAtMs;
    call.isFailed = outcome === "failed";
    if (call.isFailed) this.#failures++;
    else this.#served += workOf(form);
    if (isExempt) return;
    (form === FILE ? this.#endedFiles : this.#ended).add(call);
    if (form !== FILE && !call.isFailed)
      this.#answeredUpToMs = Math.max(this.#answeredUpToMs, call.beganAtMs);
  }

  /** Whether the monitor should hear of this without waiting for the next report. */
  get isTroubled(): boolean {
    return this.#hurries >= 1 && this.hasDoubts;
  }

  /** Whether calls are late or failing. */
  get hasDoubts(): boolean {
    const atMs = this.#host.now();
    if (atMs >= this.#look.atMs + LOOK_EVERY_MS) this.#look = { atMs, isLate: this.#lateCalls().length > 1 };
    return this.#look.isLate || this.#failures > 2;
  }

  hear({ lateAfterMs }: LoadNews): void {
    for (const [kind, durationMs] of lateAfterMs) this.#lateAfterMs.set(kind, durationMs);
  }

  /** Gives what was seen since the last report, and starts afresh. */
  report(isFull: boolean): Omit<LoadReport, "settings" | "demand"> {
    const nowMs = this.#addBusyTime();
    this.#hurries = Math.min(MAX_HURRIES, this.#hurries + (nowMs - this.#reportedAtMs) / HURRY_REGAINED_MS);
    if (this.isTroubled && !isFull) this.#hurries--;
    for (const calls of [this.#underWay, this.#lingering])
      for (const call of calls)
        if (nowMs - call.aliveAtMs >= 1.5 * HEARTBEAT_MS && calls.delete(call))
          this.#served += workOf(call.request.form);
    const mostCalls = isFull || this.hasDoubts ? SAMPLED_CALLS : SAMPLED_ON_CALM_DAYS;
    const [ended, files] = [this.#ended.take(mostCalls), this.#endedFiles.take(mostCalls)];
    const calls = [...(ended.length > 0 ? ended : files), ...this.#lateCalls()];
    const report = {
      isolate: this.#id,
      underWay: this.#underWay.size + this.#lingering.size,
      lingering: this.#lingering.size,
      busyMs: this.#busy.ms,
      spanMs: nowMs - this.#reportedAtMs,
      sent: this.#sent,
      served: this.#served,
      calls: calls.map((call) => sampleOf(call, nowMs)),
    };
    this.#busy.ms = this.#sent = this.#served = this.#failures = 0;
    this.#reportedAtMs = nowMs;
    return report;
  }

  #addBusyTime(): number {
    const busy = this.#busy;
    const nowMs = this.#host.now();
    busy.ms += this.#underWay.size * Math.max(0, nowMs - busy.untilMs);
    busy.untilMs = nowMs;
    return nowMs;
  }

  #lateCalls(): Call[] {
    const nowMs = this.#host.now();
    const late: Call[] = [];
    for (const call of this.#underWay) {
      if (call.beganAtMs < this.#answeredUpToMs || call.request.isExempt) continue;
      if (nowMs - call.beganAtMs > this.#lateAfterMsOf(call)) late.push(call);
      if (late.length === SAMPLED_LATE_CALLS) break;
    }
    return late;
  }

  #lateAfterMsOf({ request: { form, path } }: Call): number {
    return this.#lateAfterMs.get(kindOf(form, path)) ?? this.#lateAfterMs.get(form) ?? Infinity;
  }
}

function sampleOf({ request, beganAtMs, durationMs, isFailed }: Call, nowMs: number): CallSample {
  const { form, path, visitor } = request;
  const kind = kindOf(form, path);
  return {
    kind,
    path: hashOf(withoutNumbers(path)),
    visitor,
    ageMs: nowMs - beganAtMs,
    durationMs,
    isFailed,
  };
}
