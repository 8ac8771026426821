import { FILE } from "./kinds.ts";
import type { CallSample } from "./protocol.ts";
import { groupBy, quantileOf, Recent, sumOf } from "./recent.ts";

const WINDOW = { minMs: 2500, minSize: 40, maxMs: 30_000, maxSize: 600 };
/** Lateness is read from the newest answers alone: those of this long, and at least this many. */
const [NEWEST_MS, MIN_NEWEST] = [300, 7];
/** A queue delays every call. So the delay is read from the quicker ones, and a few slow calls do not move it. */
const QUICKER = 1 / 3;
/** Fewer calls than this show nothing. */
const MIN_CALLS = 3;

interface Seen extends CallSample {
  beganAtMs: number;
  /** When it ended, or was last seen to be under way. */
  seenAtMs: number;
}

interface Judged extends Seen {
  delayMs: number;
  isTroubled: boolean;
}

export interface Reading {
  /** How much later than usual calls are answered. It is below zero while they are quick. */
  delayMs: number;
  meanDelayMs: number;
  /** How long they take. */
  latencyMs: number;
  /** When the call that shows this began. */
  beganAtMs: number;
  failedShare: number;
  /** The calls that were late or failed, and the kinds that had none. */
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
    const seen = samples.map((sample): Seen => {
      const beganAtMs = nowMs - sample.ageMs;
      return { ...sample, beganAtMs, seenAtMs: beganAtMs + (sample.durationMs ?? sample.ageMs) };
    });
    this.#calls.add(seen, nowMs);
  }

  read(usualMsOf: (kind: string) => number, maxDelayMs: number, nowMs: number): Reading {
    const all = this.#calls.read(nowMs).items.flatMap((call): Judged[] => {
      const delayMs = call.seenAtMs - call.beganAtMs - usualMsOf(call.kind);
      if (delayMs === -Infinity && !call.isFailed) return [];
      return [{ ...call, delayMs, isTroubled: call.isFailed || delayMs > maxDelayMs }];
    });
    // Files often come from a web server in front of the application, and are on time however full that is.
    const telling = all.some(({ kind }) => kind !== FILE) ? all.filter(({ kind }) => kind !== FILE) : all;
    const calls = (["visitor", "path", "kind"] as const).reduce(withoutCulprit, telling);
    const ended = calls.filter(({ durationMs }) => durationMs !== undefined);
    const answered = ended.filter(({ isFailed }) => !isFailed).sort((a, b) => b.seenAtMs - a.seenAtMs);
    const newestAtMs = answered[0]?.seenAtMs ?? 0;
    const newest = answered.filter(({ seenAtMs }, at) => at < MIN_NEWEST || seenAtMs > newestAtMs - NEWEST_MS);

    // An origin that hangs answers nothing, so the calls that are still waiting count too, unless they were overtaken.
    const answeredUpToMs =
      quantileOf(
        newest.map(({ beganAtMs }) => beganAtMs),
        0.8,
      ) ?? -Infinity;
    const waiting = calls.filter((call) => call.durationMs === undefined && call.beganAtMs > answeredUpToMs);
    const failed = ended.filter((call) => call.isFailed && (call.delayMs <= maxDelayMs || call.beganAtMs > answeredUpToMs));
    const stuck = waiting.sort((a, b) => b.delayMs - a.delayMs)[MIN_CALLS - 1];
    const typical = newest.sort((a, b) => a.delayMs - b.delayMs)[Math.floor((newest.length - 1) * QUICKER)];
    const shown = stuck && stuck.delayMs > (typical?.delayMs ?? 0) + (stuck.ageMs - stuck.delayMs) + 100 ? stuck : typical;
    return {
      delayMs: shown?.delayMs ?? 0,
      meanDelayMs: Math.max(shown?.delayMs ?? 0, sumOf(answered, ({ delayMs }) => delayMs) / Math.max(1, answered.length)),
      latencyMs: shown ? shown.seenAtMs - shown.beganAtMs : 0,
      beganAtMs: shown?.beganAtMs ?? nowMs,
      failedShare: failed.length / (failed.length + answered.length + 1),
      troubled: calls.filter(({ isTroubled }) => isTroubled),
      well: telling.filter(({ isTroubled, durationMs }) => !isTroubled && durationMs !== undefined),
    };
  }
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
