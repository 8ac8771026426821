import { KEPT_MS } from "../bounds.ts";
import type { History, Point, Summary } from "./protocol.ts";
import { noCounts, Tally } from "./tally.ts";

const MINUTE_MS = 60_000;
const FINE_STEP_MS = 10_000;
/** Longer spans are charted by the minute. */
const MAX_FINE_SPAN_MS = 30 * MINUTE_MS;

/** Each stage keeps more names than the next shows, as a name may be modest in every part and lead in the sum. */
const TRACKED_NAMES = 4096;
const STORED_NAMES = 100;
const SHOWN_NAMES = 25;

const FORMAT_VERSION = 1;
const PREFIX = "minute/";

interface MinuteRecord {
  version: number;
  atMs: number;
  summary: Summary;
  /** This holds only the steps that had traffic. */
  points: Point[];
}

interface OpenMinute {
  atMs: number;
  tally: Tally;
  steps: Map<number, Tally>;
}

const floorTo = (atMs: number, stepMs: number) => atMs - (atMs % stepMs);
const nameOf = (atMs: number) => PREFIX + String(Math.max(0, atMs)).padStart(16, "0");
const toPoint = (atMs: number, { totals, policies, origin, wrongTokens }: Summary): Point => ({
  atMs,
  totals,
  policies,
  origin,
  wrongTokens,
});
/**
 * Counts in a later release's format are skipped instead of causing an error, since they are gone within a day anyway.
 */
const isReadable = (record?: MinuteRecord): record is MinuteRecord => record?.version === FORMAT_VERSION;
const newStep = () => new Tally(0);

/** A day of traffic, one row a minute. The newest minute is summed up in memory between writes. */
export class Minutes {
  readonly #kv: SyncKvStorage;
  #open: OpenMinute | undefined;
  #isUnsaved = false;

  constructor(kv: SyncKvStorage) {
    this.#kv = kv;
  }

  get isEmpty(): boolean {
    return [...this.#kv.list({ prefix: PREFIX, limit: 1 })].length === 0;
  }

  add(summary: Summary, nowMs: number): void {
    const atMs = floorTo(nowMs, MINUTE_MS);
    if (this.#open?.atMs !== atMs) {
      this.save();
      this.#open = this.#load(atMs);
    }
    const { tally, steps } = this.#open;
    const stepAtMs = floorTo(nowMs, FINE_STEP_MS);
    tally.merge(summary);
    steps.set(stepAtMs, (steps.get(stepAtMs) ?? newStep()).merge(toPoint(stepAtMs, summary)));
    this.#isUnsaved = true;
  }

  save(): void {
    if (this.#open && this.#isUnsaved) this.#kv.put(nameOf(this.#open.atMs), toRecord(this.#open));
    this.#isUnsaved = false;
  }

  /** Reads whole minutes, and so up to a minute more than was asked for. The series has no gaps. */
  read(durationMs: number, nowMs: number): Omit<History, "controls" | "alerts"> {
    const startMs = floorTo(nowMs - durationMs, MINUTE_MS);
    const stepMs = durationMs <= MAX_FINE_SPAN_MS ? FINE_STEP_MS : MINUTE_MS;
    const whole = new Tally(TRACKED_NAMES);
    const points = new Map<number, Point>();
    for (const minute of this.#since(startMs)) {
      whole.merge(minute.summary);
      for (const point of stepMs === MINUTE_MS ? [toPoint(minute.atMs, minute.summary)] : minute.points)
        points.set(point.atMs, point);
    }
    const series = Array.from({ length: Math.floor((nowMs - startMs) / stepMs) + 1 }, (_, index) => {
      const atMs = startMs + index * stepMs;
      return points.get(atMs) ?? { atMs, totals: noCounts(), policies: [] };
    });
    return { summary: whole.summary(SHOWN_NAMES), stepMs, series };
  }

  /** The traffic of each minute that began at `startMs` or later, the oldest first. */
  trafficSince(startMs: number): Point[] {
    return Array.from(this.#since(startMs), ({ atMs, summary }) => toPoint(atMs, summary));
  }

  forgetOld(nowMs: number): void {
    const old = this.#kv.list({ prefix: PREFIX, end: nameOf(nowMs - KEPT_MS - MINUTE_MS) });
    for (const name of Array.from(old, ([name]) => name)) this.#kv.delete(name);
  }

  #load(atMs: number): OpenMinute {
    const minute: OpenMinute = { atMs, tally: new Tally(TRACKED_NAMES), steps: new Map() };
    const stored = this.#kv.get<MinuteRecord>(nameOf(atMs));
    if (!isReadable(stored)) return minute;
    minute.tally.merge(stored.summary);
    for (const point of stored.points) minute.steps.set(point.atMs, newStep().merge(point));
    return minute;
  }

  *#since(startMs: number): Iterable<MinuteRecord> {
    for (const [, record] of this.#kv.list<MinuteRecord>({ prefix: PREFIX, start: nameOf(startMs) })) {
      if (isReadable(record) && record.atMs !== this.#open?.atMs) yield record;
    }
    if (this.#open && this.#open.atMs >= startMs) yield toRecord(this.#open);
  }
}

function toRecord({ atMs, tally, steps }: OpenMinute): MinuteRecord {
  const points = Array.from(steps, ([stepAtMs, step]) => toPoint(stepAtMs, step.summary()));
  return { version: FORMAT_VERSION, atMs, summary: tally.summary(STORED_NAMES), points };
}
