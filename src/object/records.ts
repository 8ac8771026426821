import { EMPTY_LOG } from "../algorithms/grant-log.ts";
import type { Rate, Scope } from "../algorithms/rate.ts";
import type { Timing, Usage } from "../algorithms/usage.ts";
import type { Bucket, Count, Lease } from "../engine/bucket.ts";
import type { IdRow } from "../engine/ids.ts";
import type { KeyState } from "../engine/key-state.ts";
import type { BucketRef, Grant } from "../engine/protocol.ts";
import {
  decodeLog,
  decodeMeter,
  encodeLog,
  encodeMeter,
  type LogRecord,
  type MeterRecord,
} from "./meter-records.ts";
import type { Pages } from "./pages.ts";

/*
 * The storage format. Records name their own fields, so that a change to the types in memory cannot change it.
 * Rates and grants are the exception: they are stored as they travel, in shapes that the protocol has frozen.
 *
 * Every later release must open what a release has stored. A record may gain an optional field, and any other
 * change needs a new version.
 *
 * Format 2 is format 1 with more fields. Format 3 is format 2 with a period of several months, under which the last
 * release would admit everything. A record has format 3 only while it holds one. After a rollback that release then
 * fails for those keys alone, and leaves their storage as it is.
 */

export const NEWEST_FORMAT = 3;

export function formatOf({ buckets, key }: Omit<ClientRecord, "version">): number {
  const rates = [
    ...buckets.flatMap((bucket) => [bucket, ...(bucket.former ?? [])]).map(({ usage }) => usage.rate),
    ...(key?.rates.flatMap(([, { rate, ownRate }]) => [rate, ownRate]) ?? []),
    ...(key?.more?.plan?.ownRates.flatMap(({ rate, plans = [] }) => [rate, ...plans]) ?? []),
  ];
  return rates.some((rate) => typeof rate?.periodMs === "string" && rate.periodMs !== "month") ? 3 : 2;
}

/** All of one client's buckets in one row, so that a check of several policies is one write. */
export interface ClientRecord {
  version: number;
  buckets: BucketRecord[];
  /** Only the record of `NO_CLIENT` has this. That record exists whenever anything is stored. */
  key?: KeyRecord;
}

export interface KeyRecord {
  alarmAtMs: number;
  rates: [policy: string, stored: { rate: Rate; endsAtMs: number; ownRate?: Rate }][];
  blocks: [policy: string, endsAtMs: number][];
  receipts: { issued: number; endsAtMs: number; policies?: string[] };
  more?: MoreRecord;
}

/** What format 2 adds to a key. The rows are those of top-ups' ids, and of the directory. */
interface MoreRecord {
  plan?: { name: string; endsAtMs: number; after?: string; ownRates: BucketRef[] };
  anchor?: { anchor: string; endsAtMs: number; after?: string };
  topUps: [policy: string, lots: LotsRecord][];
  pauses: [policy: string, endsAtMs: number][];
  rowsEndAtMs: number;
  named?: [policy: string, named: { plan?: string; anchor?: string; untilMs: number }][];
}

type LotsRecord = readonly (readonly [permits: number, endsAtMs: number | null])[];

interface CountRecord {
  uid: number;
  usage: UsageRecord;
  inherited?: {
    sources: readonly (readonly [uid: number, rateChanges: number])[];
    takeovers: readonly TimingRecord[];
  };
  account?: { paid: LotsRecord; debt: number; repaid?: number };
}

export interface BucketRecord extends CountRecord {
  policy: string;
  client: string;
  drawn?: number;
  ended?: BucketRecord[];
  unmerged?: number;
  blockedUntilMs: number;
  /** Without this, it is the scope of the usage's rate. */
  blockScope?: Scope;
  provisional: TimingRecord[];
  former?: (CountRecord & { missed: number })[];
  credit?: { permits: number; untilMs: number };
  /** A lease is in its usage's queue too, so a release that knows no tabs still charges it. */
  tabs?: TabRecord[];
  lateness?: { byMs: number; untilMs: number };
}

/** These are lists with no field names, as a busy key writes hundreds of them with every call. */
type TabRecord = [
  id: number,
  overdrawn: number,
  serial: number,
  used: number,
  endsAtMs: number,
  lease?: LeaseRecord,
];
type LeaseRecord = [
  permits: number,
  dueAtMs: number,
  takenAtMs: number,
  rateChanges: number,
  bucketUid: number,
  lentAtMs: number,
];

interface UsageRecord {
  rate: Rate;
  rateChanges: number;
  meter: MeterRecord;
  queue: LogRecord;
  vacancies?: LogRecord;
  awaitedUntilMs: number;
}

interface TimingRecord {
  permits: number;
  dueAtMs: number;
  takenAtMs: number;
  rateChanges: number;
}

/** The columns of the table `receipts`, apart from the id's name. `receipt` is an `IdJson`. */
type IdRecord = { serial: number; endsAtMs: number; receipt: string };

interface IdJson {
  ticket: Grant;
  usedAtMs: number;
  settledCost?: number;
  settledAtMs?: number;
  earlyCost?: number;
  holders?: number;
  wait?: "reserved" | "paused";
}

export function encodeKey(state: KeyState, alarmAtMs: number): KeyRecord {
  const { rates, blocks, ids, plan, anchor, topUps, pauses, rowsEndAtMs, named } = state;
  const hasMore =
    plan || anchor || topUps.byPolicy.size + pauses.size + named.byPolicy.size + rowsEndAtMs > 0;
  return {
    alarmAtMs,
    rates: Array.from(rates, ([policy, { rate, endsAtMs, ownRate }]) => [
      policy,
      { rate, endsAtMs, ownRate },
    ]),
    blocks: [...blocks],
    receipts: { issued: ids.issued, endsAtMs: ids.endsAtMs, policies: ids.policies },
    ...(hasMore && {
      more: {
        plan,
        anchor,
        topUps: [...topUps.byPolicy],
        pauses: [...pauses],
        rowsEndAtMs,
        named: [...named.byPolicy],
      },
    }),
  };
}

export function decodeKeyInto(state: KeyState, { rates, blocks, receipts, more }: KeyRecord): void {
  for (const [policy, { rate, endsAtMs, ownRate }] of rates)
    state.rates.set(policy, { rate, endsAtMs, ownRate });
  for (const [policy, endsAtMs] of blocks) state.blocks.set(policy, endsAtMs);
  state.ids.issued = receipts.issued;
  state.ids.endsAtMs = receipts.endsAtMs;
  state.ids.policies = receipts.policies ?? [];
  if (!more) return;
  [state.plan, state.anchor, state.rowsEndAtMs] = [more.plan, more.anchor, more.rowsEndAtMs];
  for (const [policy, lots] of more.topUps) state.topUps.byPolicy.set(policy, lots);
  for (const [policy, endsAtMs] of more.pauses) state.pauses.set(policy, endsAtMs);
  for (const [policy, named] of more.named ?? []) state.named.byPolicy.set(policy, named);
}

export function encodeBucket(bucket: Bucket, credit: BucketRecord["credit"]): BucketRecord {
  const { policy, client, usage, ended, unmerged, blockedUntilMs, provisional, former, leases, lateness } =
    bucket;
  return {
    policy,
    client,
    ...encodeCount(bucket),
    ...(bucket.drawn > 0 && { drawn: bucket.drawn }),
    ...(ended && { ended: ended.map((one) => encodeBucket(one, undefined)) }),
    ...(unmerged !== undefined && { unmerged }),
    blockedUntilMs,
    blockScope: bucket.blockScope === usage.rate.scope ? undefined : bucket.blockScope,
    provisional: provisional.map(copyTiming),
    former:
      former.length > 0
        ? former.map((count) => ({ ...encodeCount(count), missed: count.missed }))
        : undefined,
    credit: credit && { permits: credit.permits, untilMs: credit.untilMs },
    tabs: leases.length > 0 ? leases.map(encodeTab) : undefined,
    lateness: lateness && { byMs: lateness.byMs, untilMs: lateness.untilMs },
  };
}

/** The bucket as it was written. Its credit is for the caller to charge. */
export function decodeBucket(record: BucketRecord, pages: Pages): Bucket {
  const { policy, client, usage, blockedUntilMs, provisional, former = [], tabs = [], lateness } = record;
  return {
    policy,
    client,
    ...decodeCount(record, pages),
    drawn: record.drawn ?? 0,
    ended: record.ended?.map((one) => decodeBucket(one, pages)),
    unmerged: record.unmerged,
    blockedUntilMs,
    blockScope: record.blockScope ?? usage.rate.scope,
    provisional: provisional.map(copyTiming),
    former: former.map((count) => ({ ...decodeCount(count, pages), missed: count.missed })),
    leases: tabs.map(decodeTab),
    lateness,
  };
}

function encodeCount({ uid, usage, inherited, account }: Count): CountRecord {
  return { uid, usage: encodeUsage(usage), ...(inherited && { inherited }), ...(account && { account }) };
}

function decodeCount({ uid, usage, inherited, account }: CountRecord, pages: Pages): Count {
  return { uid, usage: decodeUsage(usage, uid, pages), inherited, account };
}

function encodeUsage({ rate, rateChanges, meter, queue, vacancies, awaitedUntilMs }: Usage): UsageRecord {
  return {
    rate,
    rateChanges,
    meter: encodeMeter(meter, rate),
    queue: encodeLog(queue),
    vacancies: vacancies.total > 0 ? encodeLog(vacancies) : undefined,
    awaitedUntilMs,
  };
}

function decodeUsage(record: UsageRecord, uid: number, pages: Pages): Usage {
  const { rate, rateChanges, awaitedUntilMs } = record;
  const meter = decodeMeter(record.meter, rate, () => pages.read(uid, "log"));
  const queue = decodeLog(record.queue, () => pages.read(uid, "queue"));
  const vacancies = record.vacancies
    ? decodeLog(record.vacancies, () => pages.read(uid, "vacancies"))
    : EMPTY_LOG;
  return { rate, rateChanges, meter, queue, vacancies, awaitedUntilMs, projection: {} };
}

function copyTiming({
  permits,
  dueAtMs,
  takenAtMs,
  rateChanges,
}: Timing & TimingRecord): Timing & TimingRecord {
  return { permits, dueAtMs, takenAtMs, rateChanges };
}

function encodeTab({ id, overdrawn, serial, used, endsAtMs, lent: lease }: Lease): TabRecord {
  if (!lease) return [id, overdrawn, serial, used, endsAtMs];
  const { permits, dueAtMs, takenAtMs, rateChanges, bucketUid, lentAtMs } = lease;
  return [
    id,
    overdrawn,
    serial,
    used,
    endsAtMs,
    [permits, dueAtMs, takenAtMs, rateChanges, bucketUid, lentAtMs],
  ];
}

function decodeTab([id, overdrawn, serial, used, endsAtMs, lease]: TabRecord): Lease {
  if (!lease) return { id, overdrawn, serial, used, endsAtMs };
  const [permits, dueAtMs, takenAtMs, rateChanges, bucketUid, lentAtMs] = lease;
  return {
    id,
    overdrawn,
    serial,
    used,
    endsAtMs,
    lent: { permits, dueAtMs, takenAtMs, rateChanges, bucketUid, lentAtMs },
  };
}

export function encodeId(row: IdRow): IdRecord {
  const { serial, endsAtMs, grant, usedAtMs, settledCost, settledAtMs, earlyCost, holders, wait } = row;
  const json: IdJson = { ticket: grant, usedAtMs, settledCost, settledAtMs, earlyCost, holders, wait };
  return { serial, endsAtMs, receipt: JSON.stringify(json) };
}

export function decodeId({ serial, endsAtMs, receipt }: IdRecord): IdRow {
  const { ticket, holders = 1, ...rest }: IdJson = JSON.parse(receipt);
  return { ...rest, serial, endsAtMs, grant: ticket, holders };
}
