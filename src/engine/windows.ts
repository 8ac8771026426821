import { windowAt } from "../algorithms/calendar.ts";
import type { FixedWindowRate } from "../algorithms/rate.ts";
import { NO_CLIENT } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";

/*
 * Where a key keeps its windows of usage. Each client's latest is stored with its buckets, so that a check writes no row
 * for it. Any other has a row of its own. history.ts says what is entered in them.
 */

const PREFIX = "window/";

/** What one client of a key used in one window. It is stored under these names. */
export interface UsageWindow {
  readonly client: string;
  readonly startsAtMs: number;
  readonly endsAtMs: number;
  /** These are the last that were in force within the window. */
  readonly plan?: string;
  readonly limit: number;
  readonly used: number;
  readonly fromTopUps: number;
  /** The permits that a reset has let off. They stay in `used`, but are no overage. */
  readonly forgiven?: number;
}

/** One policy's history. It is stored under these names, apart from `latest`. */
export interface History {
  readonly policy: string;
  /** An object is not told its own name, which it needs to put itself on the policy's list. */
  readonly key: string;
  readonly beganAtMs: number;
  /** For how long a window is kept after its end. */
  keepMs: number;
  lastEndMs: number;
  /** The list has the name. This waits for the next write, since to file a name again does no harm. */
  isFiled?: true;
  readonly latest: Map<string, UsageWindow>;
}

export const historyEndMs = ({ lastEndMs, keepMs }: History) => lastEndMs + keepMs;

export const holdsTime = ({ startsAtMs, endsAtMs }: UsageWindow, atMs: number) =>
  startsAtMs <= atMs && atMs < endsAtMs;

const prefixOf = ({ policy }: History) => `${PREFIX}${policy.toLowerCase()}/`;
/** The time is padded, so that storage lists the windows in the order of their ends. */
const nameAt = (history: History, endMs: number) => prefixOf(history) + String(endMs).padStart(16, "0");
const nameOf = (history: History, { endsAtMs, client }: UsageWindow) =>
  `${nameAt(history, endsAtMs)}/${client}`;

/** The windows that end after a time, in the order of their ends. None is read beyond the first that begins after `untilMs`. */
export function windowsOf(
  state: KeyState,
  history: History,
  afterMs: number,
  untilMs = Infinity,
): UsageWindow[] {
  const windows = [...history.latest.values()].filter(({ endsAtMs }) => endsAtMs > afterMs);
  const range = { prefix: prefixOf(history), startAfter: nameAt(history, Math.max(0, afterMs) + 1) };
  for (const [, window] of state.tables.rows.list<UsageWindow>(range)) {
    windows.push(window);
    // Clients may have calendars of their own, so one client's window says nothing of the others'.
    if (window.startsAtMs > untilMs && window.client === NO_CLIENT) break;
  }
  return windows.sort((a, b) => a.endsAtMs - b.endsAtMs);
}

export function findWindow(state: KeyState, history: History, client: string, atMs: number) {
  const latest = history.latest.get(client);
  if (latest && holdsTime(latest, atMs)) return latest;
  return windowsOf(state, history, atMs, atMs).find((one) => one.client === client && holdsTime(one, atMs));
}

/** The calendar's window around a time, less whatever other windows cover, as they may after a change of calendar. */
export function blankWindow(
  state: KeyState,
  history: History | undefined,
  client: string,
  rate: FixedWindowRate,
  atMs: number,
): UsageWindow {
  let { startMs, endMs } = windowAt(rate, atMs);
  for (const other of history ? windowsOf(state, history, startMs, atMs) : []) {
    if (other.client !== client) continue;
    if (other.endsAtMs <= atMs) startMs = other.endsAtMs;
    else endMs = Math.min(endMs, other.startsAtMs);
  }
  const { plan, limit } = rate;
  return { client, startsAtMs: startMs, endsAtMs: endMs, plan, limit, used: 0, fromTopUps: 0 };
}

/** Stores a window in the place of `before`, which is how it was found. */
export function saveWindow(
  state: KeyState,
  history: History,
  window: UsageWindow,
  before: UsageWindow | undefined,
  nowMs: number,
): void {
  const { rows } = state.tables;
  const { client, endsAtMs } = window;
  if (endsAtMs > history.lastEndMs) state.markChanged();
  history.lastEndMs = Math.max(history.lastEndMs, endsAtMs);
  const latest = history.latest.get(client);
  if (!before || before !== latest) {
    const isNewest = holdsTime(window, nowMs) && (latest?.endsAtMs ?? 0) <= nowMs;
    if (!isNewest) {
      rows.put(nameOf(history, window), window);
      return;
    }
    // A reservation has made the window before its time.
    if (before) rows.delete(nameOf(history, before));
    sweepWindows(state, history, nowMs, "and shelve");
  }
  history.latest.set(client, window);
  state.markChanged(client);
}

/** Deletes the windows that have been kept long enough. Shelving moves the others that have ended to rows of their own. */
export function sweepWindows(state: KeyState, history: History, nowMs: number, shelve?: "and shelve"): void {
  const { rows } = state.tables;
  const isOld = ({ endsAtMs }: UsageWindow) => endsAtMs + history.keepMs <= nowMs;
  const old: string[] = [];
  for (const [name, window] of rows.list<UsageWindow>({ prefix: prefixOf(history) })) {
    if (!isOld(window)) break;
    old.push(name);
  }
  for (const name of old) rows.delete(name);
  for (const window of history.latest.values()) {
    if (!isOld(window) && !(shelve && window.endsAtMs <= nowMs)) continue;
    if (!isOld(window)) rows.put(nameOf(history, window), window);
    history.latest.delete(window.client);
    state.markChanged(window.client);
  }
}
