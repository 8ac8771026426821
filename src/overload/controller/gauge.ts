import { groupBy } from "../../group-by.ts";
import { FILE, formIn, PAGE } from "../kinds.ts";
import type { CallSample } from "../protocol.ts";
import { quantileOf, Recent, sumOf } from "./recent.ts";

const WINDOW = { minMs: 2500, minSize: 40, maxMs: 30_000, maxSize: 600 };
/** Lateness is read from the newest answers alone: those of this long, and at least this many. */
const [NEWEST_MS, MIN_NEWEST] = [300, 7];
/** A queue delays every call. So the delay is read from the quicker ones, and a few slow calls do not move it. */
const QUICKER = 1 / 3;
/** Older failures are forgotten, even if no call has been made since. */
const FAILURES_MS = 6000;
/** Fewer calls than this show nothing. */
const MIN_CALLS = 3;

export interface Seen extends CallSample {
  beganAtMs: number;
  /** How long it took, or has taken so far. */
  latencyMs: number;
}

interface Judged extends Seen {
  delayMs: number;
  isTroubled: boolean;
}

export interface Reading {
  /** How much later than usual calls are answered. It is below zero while they are quick. */
  delayMs: number;
  /** The start and the latency of the call that shows this. */
  beganAtMs: number;
  latencyMs: number;
  /** This is steadier than `delayMs`, and slower to change. */
  meanDelayMs: number;
  failedShare: number;
  /** Whether the newest calls have all been answered since the last one failed. */
  isAnswering: boolean;
  /** Whether answers come in about the order of their calls, as they must from a queue. */
  isInOrder: boolean;
  /** The calls that were late or failed, and those that were answered in time. */
  troubled: Seen[];
  well: Seen[];
}

/** Reads the state of the origin from samples of its calls. */
export class Gauge {
  readonly #calls: Recent<Seen>;

  constructor(nowMs: number) {
    this.#calls = new Recent(WINDOW, nowMs);
  }

  hear(samples: CallSample[], nowMs: number): void {
    const seenOf = (call: CallSample) => ({
      ...call,
      beganAtMs: nowMs - call.ageMs,
      latencyMs: call.durationMs ?? call.ageMs,
    });
    this.#calls.add(samples.map(seenOf), nowMs);
  }

  read(usualMsOf: (kind: string) => number, maxDelayMs: number, nowMs: number): Reading {
    const kinds = Array.from(
      groupBy(this.#calls.read(nowMs).items, ({ kind }) => kind),
      ([kind, calls]) => judge(calls, usualMsOf(kind), maxDelayMs),
    );
    const others = kinds.filter((calls) => !mayBypassQueue(calls)).flat();
    const telling = others.length > 0 ? others : kinds.flat();
    const calls = (["visitor", "path", "kind"] as const).reduce(withoutCulprit, telling);
    const answered = calls.filter(isAnswered).sort((a, b) => endOf(b) - endOf(a));
    const newest = answered.filter(
      (call, at) => at < MIN_NEWEST || endOf(call) > endOf(answered[0] ?? call) - NEWEST_MS,
    );

    // A call that has been overtaken is not in a queue. It hangs by itself, or is left over from trouble that has passed.
    const answeredUpToMs =
      quantileOf(
        newest.map(({ beganAtMs }) => beganAtMs),
        0.8,
      ) ?? -Infinity;
    const current = calls.filter((call) => call.beganAtMs > answeredUpToMs || call.delayMs <= maxDelayMs);
    const ended = current.filter(
      (call) => call.durationMs !== undefined && endOf(call) > nowMs - FAILURES_MS,
    );
    const shown = tellingOf(
      newest,
      current.filter(({ durationMs }) => durationMs === undefined),
    );
    const delayMs = shown?.delayMs ?? 0;
    return {
      delayMs,
      beganAtMs: shown?.beganAtMs ?? nowMs,
      latencyMs: shown?.latencyMs ?? 0,
      meanDelayMs: Math.max(delayMs, sumOf(answered, (call) => call.delayMs) / Math.max(1, answered.length)),
      failedShare: ended.filter(({ isFailed }) => isFailed).length / (ended.length + 1),
      isAnswering: !calls.some((call) => call.isFailed && endOf(call) >= endOf(newest.at(-1) ?? call)),
      isInOrder: overtakenIn(answered) < 0.1 * answered.length,
      troubled: calls.filter(({ isTroubled }) => isTroubled),
      well: others.filter((call) => isAnswered(call) && !call.isTroubled),
    };
  }
}

const isAnswered = ({ durationMs, isFailed }: Seen) => durationMs !== undefined && !isFailed;
const endOf = ({ beganAtMs, latencyMs }: Seen) => beganAtMs + latencyMs;

/**
 * Files and health checks often come from a web server in front of the application, and are in time however full that
 * is. A health check is known by its one path, which is no page, and which only one or two clients ask for.
 */
function mayBypassQueue(ofKind: Judged[]): boolean {
  const form = formIn(ofKind[0]?.kind ?? FILE);
  if (form === FILE) return true;
  if (form === PAGE || ofKind.some(({ isTroubled }) => isTroubled)) return false;
  return (
    groupBy(ofKind, ({ path }) => path).size === 1 && groupBy(ofKind, ({ visitor }) => visitor).size <= 2
  );
}

/** How many calls were overtaken by one that began well after them. The newest answer comes first. */
function overtakenIn(answered: Seen[]): number {
  let upToMs = -Infinity;
  return answered.toReversed().filter(({ beganAtMs, latencyMs }) => {
    upToMs = Math.max(upToMs, beganAtMs);
    return upToMs - beganAtMs > latencyMs / 4;
  }).length;
}

/** Of a kind that is not judged by its time, only the failures count. */
function judge(calls: Seen[], usualMs: number, maxDelayMs: number): Judged[] {
  return calls
    .filter(({ isFailed }) => isFailed || usualMs < Infinity)
    .map((call) => {
      const delayMs = call.latencyMs - usualMs;
      return { ...call, delayMs, isTroubled: call.isFailed || delayMs > maxDelayMs };
    });
}

/** The call whose delay stands for the origin's. An origin that hangs answers nothing, so those under way count too. */
function tellingOf(answered: Judged[], underWay: Judged[]): Judged | undefined {
  const typical = answered.toSorted((a, b) => a.delayMs - b.delayMs)[
    Math.floor((answered.length - 1) * QUICKER)
  ];
  const stuck = underWay.toSorted((a, b) => b.delayMs - a.delayMs)[MIN_CALLS - 1];
  if (!stuck || !typical) return typical ?? stuck;
  // The longest waits are well above the typical one in any queue, by about as long as a call usually takes.
  const usualMs = stuck.latencyMs - stuck.delayMs;
  return stuck.delayMs > typical.delayMs + usualMs + 100 ? stuck : typical;
}

/**
 * Leaves out the one visitor, path or kind that has the most trouble, if the others have far less of it. Otherwise
 * anybody who knew of a slow page could close the site.
 */
function withoutCulprit(calls: Judged[], field: "visitor" | "path" | "kind"): Judged[] {
  const troubled = calls.filter(({ isTroubled }) => isTroubled);
  const [worst = []] = [...groupBy(troubled, (call) => call[field]).values()].sort(
    (a, b) => b.length - a.length,
  );
  const others = calls.filter((call) => call[field] !== worst[0]?.[field]);
  if (worst.length < MIN_CALLS || others.length === 0) return calls;
  const itsShare = worst.length / (calls.length - others.length);
  return itsShare > (3 * (troubled.length - worst.length)) / others.length ? others : calls;
}
