/**
 * An immutable log of grants in time order, one entry per millisecond.
 *
 * It is kept in pages, and a change shares every page that it does not touch. So adding to a long log copies,
 * and stores, no more than adding to a short one.
 */
export interface GrantLog {
  readonly sealed: readonly Page[];
  /** The newest page. It is empty only when the whole log is. */
  readonly open: Page;
  /** Entries up to this time are gone, though the oldest page may still hold them. */
  readonly droppedThroughMs: number;
  /** Permits in the entries that are not gone. */
  readonly total: number;
}

export type Page = readonly Entry[];
type Entry = readonly [atMs: number, permits: number];

const PAGE_ENTRIES = 128;

export const EMPTY_LOG: GrantLog = { sealed: [], open: [], droppedThroughMs: -Infinity, total: 0 };

export function newestMs(log: GrantLog): number {
  return log.open.at(-1)?.[0] ?? -Infinity;
}

/** Yields the entries that are not gone, oldest first. */
export function* entries(log: GrantLog): Generator<Entry> {
  for (let index = 0; index <= log.sealed.length; index++) {
    for (const entry of log.sealed[index] ?? log.open) {
      if (entry[0] > log.droppedThroughMs) yield entry;
    }
  }
}

export function permitsAt(log: GrantLog, atMs: number): number {
  if (atMs <= log.droppedThroughMs || atMs > newestMs(log)) return 0;
  const pages = pagesOf(log);
  return pages[pageIndexOf(pages, atMs)]?.find((entry) => entry[0] === atMs)?.[1] ?? 0;
}

/** `atMs` must be later than anything that has been dropped. */
export function add(log: GrantLog, atMs: number, permits: number): GrantLog {
  const total = log.total + permits;
  const newest = log.open.at(-1);
  if (newest?.[0] === atMs) return { ...log, total, open: log.open.with(-1, [atMs, newest[1] + permits]) };
  if (newest && atMs < newest[0]) return withEntry(log, atMs, permitsAt(log, atMs) + permits, total);
  if (log.open.length < PAGE_ENTRIES) return { ...log, total, open: [...log.open, [atMs, permits]] };
  return { ...log, total, sealed: [...log.sealed, log.open], open: [[atMs, permits]] };
}

/** Takes up to `permits` out of the entry at `atMs`, if there still is one. */
export function remove(log: GrantLog, atMs: number, permits: number): GrantLog {
  const held = permitsAt(log, atMs);
  const removed = Math.min(held, permits);
  return removed === 0 ? log : withEntry(log, atMs, held - removed, log.total - removed);
}

export function dropFrom(log: GrantLog, fromMs: number): GrantLog {
  if (log.total === 0 || newestMs(log) < fromMs) return log;
  const pages = pagesOf(log);
  const index = pageIndexOf(pages, fromMs);
  const isDropped = ([atMs]: Entry) => atMs >= fromMs;
  const dropped = pages
    .slice(index)
    .flat()
    .filter((entry) => isDropped(entry) && entry[0] > log.droppedThroughMs);
  const kept = [...pages.slice(0, index), pages[index]?.filter((entry) => !isDropped(entry)) ?? []];
  const total = dropped.reduce((left, [, permits]) => left - permits, log.total);
  return withPages(log, kept, total);
}

export function dropThrough(log: GrantLog, throughMs: number): GrantLog {
  if (newestMs(log) <= throughMs) return EMPTY_LOG;
  let total = log.total;
  for (const [atMs, permits] of entries(log)) {
    if (atMs > throughMs) break;
    total -= permits;
  }
  if (total === log.total) return log;

  const isLive = ([atMs]: Entry) => atMs > throughMs;
  const firstLive = log.sealed.findIndex((page) => page.some(isLive));
  if (firstLive === -1)
    return { sealed: [], open: log.open.filter(isLive), droppedThroughMs: throughMs, total };
  const sealed = firstLive === 0 ? log.sealed : log.sealed.slice(firstLive);
  return { sealed, open: log.open, droppedThroughMs: throughMs, total };
}

const pagesOf = (log: GrantLog) => [...log.sealed, log.open];

/** The page in which an entry of this time belongs. */
function pageIndexOf(pages: Page[], atMs: number): number {
  return pages.findLastIndex(([first], index) => index === 0 || (first !== undefined && first[0] <= atMs));
}

/** Sets the entry at `atMs`, or removes it if `permits` is 0. A page that grows too long is cut in two. */
function withEntry(log: GrantLog, atMs: number, permits: number, total: number): GrantLog {
  const pages = pagesOf(log);
  const index = pageIndexOf(pages, atMs);
  const page = (pages[index] ?? []).filter((entry) => entry[0] !== atMs);
  if (permits > 0) page.splice(page.findLastIndex((entry) => entry[0] < atMs) + 1, 0, [atMs, permits]);
  const half = PAGE_ENTRIES / 2;
  const parts = page.length > PAGE_ENTRIES ? [page.slice(0, half), page.slice(half)] : [page];
  return withPages(log, pages.toSpliced(index, 1, ...parts), total);
}

function withPages(log: GrantLog, pages: Page[], total: number): GrantLog {
  if (total === 0) return EMPTY_LOG;
  const sealed = pages.filter(({ length }) => length > 0);
  const open = sealed.pop() ?? [];
  return { ...log, sealed, open, total };
}
