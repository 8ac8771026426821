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

/** An object that is in memory. */
interface Awake {
  key: string;
  state: KeyState;
  isStored: boolean;
  calledAtMs: number;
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
  readonly #objects = new Map<string, Awake>();
  readonly #alarms = new Timers(0);
  /** A state that has forgotten everything serves the next new key. Most keys live a minute, and a state is dear to make. */
  readonly #spare: KeyState[] = [];

  constructor(host: Host) {
    this.#host = host;
  }

  get liveKeys(): number {
    return this.#objects.size;
  }

  async send(key: string, command: Command): Promise<Reply> {
    const nowMs = this.#host.now();
    this.fireAlarmsUntil(nowMs);
    const object = this.#objects.get(key) ?? this.#wake(key, nowMs);
    object.calledAtMs = nowMs;
    const { state } = object;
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
      if (!object.isStored) this.#setAlarm(object, nowMs);
    }
    return unwrap(reply);
  }

  fireAlarmsUntil(untilMs: number): void {
    while (this.#alarms.nextAtMs <= untilMs) this.#alarms.fireNext();
  }

  #wake(key: string, nowMs: number): Awake {
    const state = this.#spare.pop() ?? new KeyState(this.#host.random);
    const object = { key, state, isStored: false, calledAtMs: nowMs };
    this.#objects.set(key, object);
    this.#sleepLater(object, nowMs);
    return object;
  }

  #setAlarm(object: Awake, nowMs: number): void {
    object.isStored = true;
    this.use.rows++;
    this.#at(nextAlarmMs(object.state, nowMs), (atMs) => {
      // The object either writes what is left or deletes it all.
      this.use.calls++;
      this.use.rows++;
      if (this.#tidy(object, atMs)) this.#setAlarm(object, atMs);
    });
  }

  /** A key that has stored nothing has no alarm, and is forgotten free of charge. */
  #sleepLater(object: Awake, sinceMs: number): void {
    this.#at(sinceMs + UNSTORED_MS, (atMs) => {
      if (object.isStored) return;
      if (object.calledAtMs > sinceMs) this.#sleepLater(object, object.calledAtMs);
      else if (this.#tidy(object, atMs)) this.#sleepLater(object, atMs);
    });
  }

  /** Returns whether the key has anything left to remember. */
  #tidy({ key, state }: Awake, nowMs: number): boolean {
    sweepIds(state, nowMs);
    sweepHistories(state, nowMs);
    forgetIdle(state, nowMs);
    state.takeChanges();
    if (endTimesMs(state, nowMs).length > 0) return true;
    this.#objects.delete(key);
    this.#spare.push(state);
    return false;
  }

  #at(atMs: number, action: (atMs: number) => void): void {
    this.#alarms.set(atMs - this.#alarms.nowMs, () => action(atMs));
  }
}
