import { execute } from "../../engine/execute.ts";
import { endTimesMs, forgetIdle, nextAlarmMs } from "../../engine/forget.ts";
import { sweepIds } from "../../engine/ids.ts";
import { KeyState } from "../../engine/key-state.ts";
import type { Command, Reply } from "../../engine/protocol.ts";
import { unwrap } from "../../error.ts";
import type { Backend } from "../../limiter/backend.ts";
import type { Host } from "../../limiter/host.ts";
import { Timers } from "../../testing/timers.ts";

/** What Cloudflare bills of the keys' objects. An alarm is a call when it fires, and a row when it is set. */
export interface ObjectUse {
  calls: number;
  rows: number;
}

/**
 * The keys' objects in memory, with a count of what they would be billed. An alarm drops a key that has gone idle, as it
 * does in an object, and so memory follows the keys that are in use.
 */
export class CountingObjects implements Backend {
  readonly use: ObjectUse = { calls: 0, rows: 0 };
  readonly #host: Host;
  readonly #states = new Map<string, KeyState>();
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
    const reply = execute(state, command, nowMs);
    const { clients, grants } = state.takeChanges();
    this.use.calls++;
    if (clients.size + grants.size > 0) {
      // An id has a row of its own, which is billed again when it is deleted.
      this.use.rows += 1 + 2 * (state.ids.issued - idsBefore);
      if (!known) this.#keep(key, state, nowMs);
    }
    return unwrap(reply);
  }

  fireAlarmsUntil(untilMs: number): void {
    while (this.#alarms.nextAtMs <= untilMs) this.#alarms.fireNext();
  }

  #keep(key: string, state: KeyState, nowMs: number): void {
    this.#states.set(key, state);
    this.use.rows++;
    this.#alarms.set(nextAlarmMs(state, nowMs) - this.#alarms.nowMs, () => this.#tidy(key, state));
  }

  #tidy(key: string, state: KeyState): void {
    const { nowMs } = this.#alarms;
    // The object either writes what is left or deletes it all.
    this.use.calls++;
    this.use.rows++;
    sweepIds(state, nowMs);
    forgetIdle(state, nowMs);
    state.takeChanges();
    if (endTimesMs(state, nowMs).length > 0) this.#keep(key, state, nowMs);
    else {
      this.#states.delete(key);
      this.#spare.push(state);
    }
  }
}
