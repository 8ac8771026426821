import { isInWeeks, windowAt } from "../algorithms/calendar.ts";
import type { FixedWindowMeter } from "../algorithms/fixed-window.ts";
import { EMPTY_LOG, type GrantLog, type Page } from "../algorithms/grant-log.ts";
import type { FixedWindowRate, Rate } from "../algorithms/rate.ts";
import type { Bucket, Lease, NamedCount } from "../engine/bucket.ts";
import type { KnownGrant } from "../engine/ids.ts";
import type { KeyState } from "../engine/key-state.ts";
import { type Override, ofKind } from "../engine/overrides.ts";
import { ALL_POLICIES } from "../engine/protocol.ts";
import { topUpsOverride } from "../engine/top-ups.ts";
import type { UsageWindow } from "../engine/windows.ts";
import type { Credit } from "./credit.ts";

/*
 * The storage format, which is whatever the `encode` functions return. What they pass on whole, such as a rate, a meter
 * or a list of top-ups, is stored under its own field names, so those are frozen too.
 *
 * Every later release must open what a release has stored. A record may gain an optional field, and any other
 * change needs a new version.
 *
 * Format 2 is format 1 with more fields. Format 3 is format 2 with a period of several months, under which the last
 * release would admit everything, or with history, which it would erase. A record has format 3 only while it holds one
 * of those. After a rollback that release then fails for those keys alone, and leaves their storage as it is.
 */

export const NEWEST_FORMAT = 3;

/** All of one client's buckets in one row, so that a check of several policies is one write. */
export interface ClientRecord {
  version: number;
  buckets: BucketRecord[];
  /** The client's latest window under each policy that has history. */
  windows?: [policy: string, UsageWindow][];
  /** Only the record of `NO_CLIENT` has this. That record exists whenever anything is stored. */
  key?: KeyRecord;
}

type KeyRecord = ReturnType<typeof encodeKey>;
type CountRecord = ReturnType<typeof encodeCount>;
export type BucketRecord = ReturnType<typeof encodeWindow> & { ended?: BucketRecord[]; credit?: Credit };

/** A record has its logs without their sealed pages, which are rows of their own. */
export type LogName = "log" | "queue" | "vacancies";
type ReadPages = (uid: number, log: LogName) => Page[];

export function formatOf(buckets: Bucket[], key: KeyRecord | undefined): number {
  if (key?.more?.histories) return 3;
  const rates: (Rate | undefined)[] = [
    ...buckets.flatMap((bucket) => [bucket, ...bucket.former]).map(({ count }) => count.rate),
    ...(key?.rates.flatMap(([, { rate, ownRate }]) => [rate, ownRate]) ?? []),
    ...(key?.more?.plan?.ownRates.flatMap(({ rate, plans = [] }) => [rate, ...plans]) ?? []),
  ];
  return rates.some((rate) => typeof rate?.periodMs === "string" && rate.periodMs !== "month") ? 3 : 2;
}

export function encodeKey(state: KeyState, alarmAtMs: number) {
  const { overrides, ids, named, histories, rowsEndAtMs } = state;
  const isPlain = overrides.length + named.size + histories.size + rowsEndAtMs === 0;
  const rates = isPlain ? [] : ofKind(state, "rate");
  return {
    alarmAtMs,
    rates: rates.map(({ policy, rate, endsAtMs, ownRate }) => [policy, { rate, endsAtMs, ownRate }] as const),
    blocks: isPlain ? [] : encodeEnds(state, "block"),
    receipts: { issued: ids.issued, endsAtMs: ids.endsAtMs, policies: ids.policies as string[] | undefined },
    ...(!isPlain && { more: encodeMore(state) }),
  };
}

/** What formats 2 and 3 add to a key. */
function encodeMore(state: KeyState) {
  const [plan, anchor] = [state.override("plan", ALL_POLICIES), state.override("anchor", ALL_POLICIES)];
  return {
    plan: plan && { name: plan.value, endsAtMs: plan.endsAtMs, after: plan.after, ownRates: plan.ownRates },
    anchor: anchor && { anchor: anchor.value, endsAtMs: anchor.endsAtMs, after: anchor.after },
    topUps: ofKind(state, "topUps").map(({ policy, topUps }) => [policy, topUps] as const),
    pauses: encodeEnds(state, "pause"),
    rowsEndAtMs: state.rowsEndAtMs,
    ...(state.named.size > 0 && { named: [...state.named] }),
    ...(state.histories.size > 0 && {
      histories: Array.from(state.histories.values(), ({ latest: _, ...history }) => history),
    }),
  };
}

const encodeEnds = (state: KeyState, kind: "block" | "pause") =>
  ofKind(state, kind).map(({ policy, endsAtMs }) => [policy, endsAtMs] as const);

export function decodeKeyInto(state: KeyState, { rates, blocks, receipts, more }: KeyRecord): void {
  const { plan, anchor, topUps = [], pauses = [], named = [], rowsEndAtMs = 0 } = more ?? {};
  const overrides: Override[] = [];
  for (const [policy, stored] of rates) overrides.push({ kind: "rate", policy, ...stored });
  for (const [policy, list] of topUps) overrides.push(topUpsOverride(policy, list));
  for (const [policy, endsAtMs] of blocks) overrides.push({ kind: "block", policy, endsAtMs });
  for (const [policy, endsAtMs] of pauses) overrides.push({ kind: "pause", policy, endsAtMs });
  if (plan) overrides.push({ ...plan, kind: "plan", policy: ALL_POLICIES, value: plan.name });
  if (anchor)
    overrides.push({ ...anchor, kind: "anchor", policy: ALL_POLICIES, value: anchor.anchor, ownRates: [] });
  for (const [policy, one] of named) state.named.set(policy, one);
  for (const history of more?.histories ?? [])
    state.histories.set(history.policy, { ...history, latest: new Map() });
  state.overrides = overrides;
  state.ids = { ...receipts, policies: receipts.policies ?? [] };
  state.rowsEndAtMs = rowsEndAtMs;
}

export function encodeWindows({ histories }: KeyState, client: string): ClientRecord["windows"] {
  if (histories.size === 0) return undefined;
  const windows = [...histories.values()].flatMap(({ policy, latest }): [string, UsageWindow][] => {
    const window = latest.get(client);
    return window ? [[policy, window]] : [];
  });
  return windows.length > 0 ? windows : undefined;
}

export function encodeBucket(bucket: Bucket, credit: Credit | undefined): BucketRecord {
  const record: BucketRecord = encodeWindow(bucket);
  if (bucket.ended) record.ended = bucket.ended.map(encodeWindow);
  if (credit) record.credit = { permits: credit.permits, untilMs: credit.untilMs };
  return record;
}

function encodeWindow(bucket: Bucket) {
  const { policy, client, drawn, unmerged, blockedUntilMs, blockScope, former, leases, lateness } = bucket;
  return {
    policy,
    client,
    ...encodeCount(bucket),
    blockedUntilMs,
    provisional: bucket.provisional,
    ...(drawn > 0 && { drawn }),
    ...(unmerged !== undefined && { unmerged }),
    ...(blockScope !== bucket.count.rate.scope && { blockScope }),
    ...(former.length > 0 && { former: former.map((one) => ({ ...encodeCount(one), missed: one.missed })) }),
    ...(leases.length > 0 && { tabs: leases.map(encodeLease) }),
    ...(lateness && { lateness }),
  };
}

/** The bucket as it was written. Its credit is for the caller to charge. */
export function decodeBucket(record: BucketRecord, readPages: ReadPages): Bucket {
  const { policy, client, unmerged, blockedUntilMs, provisional, former = [], tabs = [], lateness } = record;
  return {
    policy,
    client,
    ...decodeCount(record, readPages),
    drawn: record.drawn ?? 0,
    ended: record.ended?.map((one) => decodeBucket(one, readPages)),
    unmerged,
    blockedUntilMs,
    blockScope: record.blockScope ?? record.usage.rate.scope,
    provisional,
    former: former.map((one) => ({ ...decodeCount(one, readPages), missed: one.missed })),
    leases: tabs.map(decodeLease),
    lateness,
  };
}

function encodeCount({ uid, count, inherited, topUps }: NamedCount) {
  const { rate, rateChanges, meter, queue, vacancies, awaitedUntilMs } = count;
  const usage = {
    rate,
    rateChanges,
    meter: meter.log ? { ...meter, log: encodeLog(meter.log) } : meter,
    queue: encodeLog(queue),
    vacancies: vacancies.total > 0 ? encodeLog(vacancies) : undefined,
    awaitedUntilMs,
  };
  return { uid, usage, ...(inherited && { inherited }), ...(topUps && { account: topUps }) };
}

function decodeCount({ uid, usage, inherited, account }: CountRecord, readPages: ReadPages): NamedCount {
  const decodeLog = (name: LogName, log = EMPTY_LOG) =>
    log.total > 0 ? { ...log, sealed: readPages(uid, name) } : log;
  let { rate, rateChanges, meter, awaitedUntilMs } = usage;
  if (meter.log) meter = { ...meter, log: decodeLog("log", meter.log) };
  if (rate.algorithm === "fixed-window" && !("endMs" in meter))
    meter = withEnd(meter as FixedWindowMeter, rate);
  const [queue, vacancies] = [decodeLog("queue", usage.queue), decodeLog("vacancies", usage.vacancies)];
  const count = { rate, rateChanges, meter, queue, vacancies, awaitedUntilMs, projection: {} };
  return { uid, count, inherited, topUps: account };
}

/** In a record that states no end, weeks with no anchor count from the Unix epoch. That week still ends on its Thursday. */
function withEnd(meter: FixedWindowMeter, rate: FixedWindowRate): FixedWindowMeter {
  const anchor = rate.anchor ?? (isInWeeks(rate.periodMs) ? "1970-01-01" : undefined);
  return { ...meter, endMs: windowAt({ ...rate, anchor }, meter.atMs).endMs };
}

function encodeLog({ open, droppedThroughMs, total }: GrantLog): GrantLog {
  return { sealed: [], open, droppedThroughMs, total };
}

/** A lease is a list with no field names, as a busy key writes hundreds of them with every call. */
function encodeLease({ id, overdrawn, serial, used, endsAtMs, lent }: Lease) {
  if (!lent) return [id, overdrawn, serial, used, endsAtMs] as const;
  const { permits, dueAtMs, takenAtMs, rateChanges, bucketUid, lentAtMs } = lent;
  const list = [permits, dueAtMs, takenAtMs, rateChanges, bucketUid, lentAtMs] as const;
  return [id, overdrawn, serial, used, endsAtMs, list] as const;
}

function decodeLease([id, overdrawn, serial, used, endsAtMs, list]: ReturnType<typeof encodeLease>): Lease {
  if (!list) return { id, overdrawn, serial, used, endsAtMs };
  const [permits, dueAtMs, takenAtMs, rateChanges, bucketUid, lentAtMs] = list;
  const lent = { permits, dueAtMs, takenAtMs, rateChanges, bucketUid, lentAtMs };
  return { id, overdrawn, serial, used, endsAtMs, lent };
}

/** A row of the table `receipts`, apart from the id's name. */
export function encodeId({ serial, endsAtMs, grant, ...rest }: KnownGrant) {
  return { serial, endsAtMs, receipt: JSON.stringify({ ticket: grant, ...rest }) };
}

export function decodeId({ serial, endsAtMs, receipt }: ReturnType<typeof encodeId>): KnownGrant {
  const { ticket, holders = 1, ...rest } = JSON.parse(receipt);
  return { ...rest, serial, endsAtMs, grant: ticket, holders };
}
