import { KEPT_MS } from "../bounds.ts";
import type { History, Point, Summary } from "./protocol.ts";
import { sumOf, Tally } from "./tally.ts";

const MINUTE_MS = 60_000;
const FINE_STEP_MS = 10_000;
/** Longer spans are charted by the minute. */
const MAX_FINE_SPAN_MS = 30 * MINUTE_MS;

/** More names are tracked than stored, and stored than shown, as a name may be modest in every part and lead in the sum. */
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

const floorTo = (atMs: number, stepMs: number) => atMs - (atMs % stepMs);
const nameOf = (atMs: number) => PREFIX + String(Math.max(0, atMs)).padStart(16, "0");
/**
 * Counts in a later release's format are skipped instead of causing an error, since they are gone within a day anyway.
 */
const isReadable = (record?: MinuteRecord): record is MinuteRecord => record?.version === FORMAT_VERSION;

/** A day of traffic, one row a minute. The newest minute is summed up in memory between writes. */
export class Minutes {
  readonly #kv: SyncKvStorage;
  #open = { atMs: -Infinity, tally: new Tally(0), points: [] as Point[] };
  #isUnsaved = false;

  constructor(kv: SyncKvStorage) {
    this.#kv = kv;
  }

  get isEmpty(): boolean {
    return [...this.#kv.list({ prefix: PREFIX, limit: 1 })].length === 0;
  }

  add(summary: Summary, nowMs: number): void {
    this.#turnTo(floorTo(nowMs, MINUTE_MS));
    const { tally, points } = this.#open;
    const atMs = floorTo(nowMs, FINE_STEP_MS);
    const step = points.find((point) => point.atMs === atMs);
    tally.addSummary(summary);
    if (step) Object.assign(step, sumOf([step, summary]));
    else points.push({ atMs, ...sumOf([summary]) });
    this.#isUnsaved = true;
  }

  save(): void {
    if (this.#isUnsaved) this.#kv.put(nameOf(this.#open.atMs), this.#openRecord());
    this.#isUnsaved = false;
  }

  /** Reads whole minutes, and so up to a minute more than was asked for. The series has no gaps. */
  read(durationMs: number, nowMs: number): Omit<History, "controls" | "alerts"> {
    const startMs = floorTo(nowMs - durationMs, MINUTE_MS);
    const stepMs = durationMs <= MAX_FINE_SPAN_MS ? FINE_STEP_MS : MINUTE_MS;
    const whole = new Tally(TRACKED_NAMES);
    const series: Point[] = [];
    for (let atMs = startMs; atMs <= nowMs; atMs += stepMs) series.push({ atMs, ...sumOf([]) });
    for (const minute of this.#since(startMs)) {
      whole.addSummary(minute.summary);
      for (const point of stepMs === MINUTE_MS ? [toPoint(minute)] : minute.points)
        if (point.atMs <= nowMs) series[(point.atMs - startMs) / stepMs] = point;
    }
    return { summary: whole.summary(SHOWN_NAMES), stepMs, series };
  }

  /** The traffic of each minute that began at `startMs` or later, the oldest first. */
  trafficSince(startMs: number): Point[] {
    return Array.from(this.#since(startMs), toPoint);
  }

  forgetOld(nowMs: number): void {
    const old = this.#kv.list({ prefix: PREFIX, end: nameOf(nowMs - KEPT_MS - MINUTE_MS) });
    for (const name of Array.from(old, ([name]) => name)) this.#kv.delete(name);
  }

  #turnTo(atMs: number): void {
    if (this.#open.atMs === atMs) return;
    this.save();
    const stored = this.#kv.get<MinuteRecord>(nameOf(atMs));
    const tally = new Tally(TRACKED_NAMES);
    this.#open = isReadable(stored)
      ? { atMs, tally: tally.addSummary(stored.summary), points: stored.points }
      : { atMs, tally, points: [] };
  }

  #openRecord(): MinuteRecord {
    const { atMs, tally, points } = this.#open;
    return { version: FORMAT_VERSION, atMs, summary: tally.summary(STORED_NAMES), points };
  }

  *#since(startMs: number): Iterable<MinuteRecord> {
    for (const [, record] of this.#kv.list<MinuteRecord>({ prefix: PREFIX, start: nameOf(startMs) })) {
      if (isReadable(record) && record.atMs !== this.#open.atMs) yield record;
    }
    if (this.#open.atMs >= startMs) yield this.#openRecord();
  }
}

function toPoint({ atMs, summary }: MinuteRecord): Point {
  const { totals, policies, origin, busy, origins, wrongTokens } = summary;
  return { atMs, totals, policies, origin, busy, origins, wrongTokens };
}
