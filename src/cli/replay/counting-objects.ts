import { execute } from "../../engine/execute.ts";
import { endTimesMs, forgetIdle, nextAlarmMs } from "../../engine/forget.ts";
import { sweepHistories } from "../../engine/history.ts";
import { sweepIds } from "../../engine/ids.ts";
import { KeyState } from "../../engine/key-state.ts";
import type { Command, Reply } from "../../engine/protocol.ts";
import { unwrap } from "../../error.ts";
import type { Backend } from "../../limiter/backend.ts";
import type { Host } from "../../limiter/host.ts";
import { Timers } from "../../testing/timers.ts";

/** An idle bucket decides as a new one does. So one is kept for longer than an object would, which saves making it again. */
const UNSTORED_MS = 60_000;

/** What Cloudflare bills of objects. An alarm is a call when it fires, and a row when it is set. */
export interface ObjectUse {
  calls: number;
  rows: number;
}

function lastEndsOf({ histories }: KeyState): number {
  return histories.size === 0
    ? 0
    : [...histories.values()].reduce((sum, { lastEndMs }) => sum + lastEndMs, 0);
}

/**
 * The keys' objects in memory, with a count of what they would be billed. An alarm drops a key that has gone idle, as it
 * does in an object, and so memory follows the keys that are in use.
 */
export class CountingObjects implements Backend {
  readonly use: ObjectUse = { calls: 0, rows: 0 };
  readonly #host: Host;
  readonly #states = new Map<string, KeyState>();
  readonly #stored = new Set<KeyState>();
  readonly #alarms = new Timers(0);
  /** A state that has forgotten everything serves the next new key. Most keys live a minute, and a state is dear to make. */
  readonly #spare: KeyState[] = [];

  constructor(host: Host) {
    this.#host = host;
  }

  get liveKeys(): number {
    return this.#states.size;
  }

  async send(key: string, command: Command): Promise<Reply> {
    const nowMs = this.#host.now();
    this.fireAlarmsUntil(nowMs);
    const known = this.#states.get(key);
    const state = known ?? this.#spare.pop() ?? new KeyState(this.#host.random);
    const idsBefore = state.ids.issued;
    const historiesBefore = state.histories.size;
    const endsBefore = lastEndsOf(state);
    const reply = execute(state, command, nowMs);
    // A history is put on its list and taken off it. Each window but the last is moved to a row, which is deleted later.
    const begun = state.histories.size - historiesBefore;
    this.use.calls += 2 * begun;
    this.use.rows += begun > 0 ? 3 * begun : lastEndsOf(state) > endsBefore ? 2 : 0;
    const { clients, grants } = state.takeChanges();
    this.use.calls++;
    if (clients.size + grants.size > 0) {
      // An id has a row of its own, which is billed again when it is deleted.
      this.use.rows += 1 + 2 * (state.ids.issued - idsBefore);
      if (!this.#stored.has(state)) this.#setAlarm(key, state, nowMs);
    } else if (!known) this.#sleepLater(key, state, nowMs);
    if (!known) this.#states.set(key, state);
    return unwrap(reply);
  }

  fireAlarmsUntil(untilMs: number): void {
    while (this.#alarms.nextAtMs <= untilMs) this.#alarms.fireNext();
  }

  #setAlarm(key: string, state: KeyState, nowMs: number): void {
    this.#stored.add(state);
    this.use.rows++;
    this.#at(nextAlarmMs(state, nowMs), (atMs) => {
      // The object either writes what is left or deletes it all.
      this.use.calls++;
      this.use.rows++;
      if (this.#tidy(key, state, atMs)) this.#setAlarm(key, state, atMs);
    });
  }

  /** A key that has stored nothing has no alarm, and is forgotten free of charge. */
  #sleepLater(key: string, state: KeyState, nowMs: number): void {
    this.#at(nowMs + UNSTORED_MS, (atMs) => {
      if (!this.#stored.has(state) && this.#tidy(key, state, atMs)) this.#sleepLater(key, state, atMs);
    });
  }

  /** Returns whether the key has anything left to remember. */
  #tidy(key: string, state: KeyState, nowMs: number): boolean {
    sweepIds(state, nowMs);
    sweepHistories(state, nowMs);
    forgetIdle(state, nowMs);
    state.takeChanges();
    if (endTimesMs(state, nowMs).length > 0) return true;
    this.#states.delete(key);
    this.#stored.delete(state);
    this.#spare.push(state);
    return false;
  }

  #at(atMs: number, action: (atMs: number) => void): void {
    this.#alarms.set(atMs - this.#alarms.nowMs, () => action(atMs));
  }
}
