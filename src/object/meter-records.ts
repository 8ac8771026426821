import type { Meter } from "../algorithms/algorithm.ts";
import { isInWeeks, windowAt } from "../algorithms/calendar.ts";
import type { FixedWindowMeter } from "../algorithms/fixed-window.ts";
import type { GrantLog, Page } from "../algorithms/grant-log.ts";
import type { AlgorithmName, FixedWindowRate, Rate } from "../algorithms/rate.ts";
import type { SlidingWindowMeter } from "../algorithms/sliding-window.ts";
import type { SmoothMeter } from "../algorithms/smooth.ts";
import type { TokenBucketMeter } from "../algorithms/token-bucket.ts";

/* The part of the storage format that differs between algorithms. records.ts has the rest, and the rules. */

/** A log without its sealed pages, which are rows of their own. */
export interface LogRecord {
  sealed: [];
  open: readonly (readonly [atMs: number, permits: number])[];
  droppedThroughMs: number;
  total: number;
}

type TokenBucketRecord = {
  atMs: number;
  used: bigint;
  lowWater: readonly (readonly [atMs: number, used: bigint])[];
};
type SlidingWindowRecord = { atMs: number; log: LogRecord };
type FixedWindowRecord = { atMs: number; used: number; sinceMs: number; endMs?: number };
type BalanceRecord = { atMs: number; debtMs: number; stored: number };
type SmoothRecord = BalanceRecord & { newest?: { before: BalanceRecord; permits: number } };
export type MeterRecord = TokenBucketRecord | SlidingWindowRecord | FixedWindowRecord | SmoothRecord;

interface Codec<M extends Meter = Meter, Stored extends MeterRecord = MeterRecord> {
  encode(meter: M): Stored;
  decode(record: Stored, readPages: () => Page[], rate: Rate): M;
}

const tokenBucket: Codec<TokenBucketMeter, TokenBucketRecord> = {
  encode: ({ atMs, used, lowWater }) => ({ atMs, used, lowWater }),
  decode: ({ atMs, used, lowWater }) => ({ atMs, used, lowWater }),
};

const slidingWindow: Codec<SlidingWindowMeter, SlidingWindowRecord> = {
  encode: ({ atMs, log }) => ({ atMs, log: encodeLog(log) }),
  decode: ({ atMs, log }, readPages) => ({ atMs, log: decodeLog(log, readPages) }),
};

const fixedWindow: Codec<FixedWindowMeter, FixedWindowRecord> = {
  encode: ({ atMs, used, sinceMs, endMs }) => ({ atMs, used, sinceMs, endMs }),
  decode: ({ atMs, used, sinceMs, endMs }, _readPages, rate) => ({
    atMs,
    used,
    sinceMs,
    endMs: endMs ?? unstatedEndMs(rate as FixedWindowRate, atMs),
  }),
};

/** In a record that states no end, weeks with no anchor count from the Unix epoch. That week still ends on its Thursday. */
function unstatedEndMs(rate: FixedWindowRate, atMs: number): number {
  const anchor = rate.anchor ?? (isInWeeks(rate.periodMs) ? "1970-01-01" : undefined);
  return windowAt({ ...rate, anchor }, atMs).endMs;
}

const smooth: Codec<SmoothMeter, SmoothRecord> = {
  encode: ({ atMs, debtMs, stored, newest }) => ({ atMs, debtMs, stored, newest }),
  decode: ({ atMs, debtMs, stored, newest }) => ({ atMs, debtMs, stored, newest }),
};

const CODECS: Record<AlgorithmName, Codec> = {
  "token-bucket": tokenBucket,
  "sliding-window": slidingWindow,
  "fixed-window": fixedWindow,
  smooth,
  concurrency: slidingWindow,
};

export const encodeMeter = (meter: Meter, rate: Rate): MeterRecord => CODECS[rate.algorithm].encode(meter);

export function decodeMeter(record: MeterRecord, rate: Rate, readPages: () => Page[]): Meter {
  return CODECS[rate.algorithm].decode(record, readPages, rate);
}

export function encodeLog({ open, droppedThroughMs, total }: GrantLog): LogRecord {
  return { sealed: [], open, droppedThroughMs, total };
}

export function decodeLog({ open, droppedThroughMs, total }: LogRecord, readPages: () => Page[]): GrantLog {
  return { sealed: total > 0 ? readPages() : [], open, droppedThroughMs, total };
}
