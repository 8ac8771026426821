import type { Clock } from "../clock.ts";
import { NO_CLIENT, refill } from "../engine/bucket.ts";
import { filingOf } from "../engine/directory.ts";
import { COMMANDS, execute } from "../engine/execute.ts";
import { endTimesMs, forgetIdle, nextAlarmMs } from "../engine/forget.ts";
import { sweepHistories } from "../engine/history.ts";
import { sweepIds } from "../engine/ids.ts";
import { endOverrides } from "../engine/overrides.ts";
import type { KeyObjectProtocol, Replies } from "../engine/protocol.ts";
import type { Tables } from "../engine/tables.ts";
import { sweepTopUpIds } from "../engine/top-up-commands.ts";
import type { History } from "../engine/windows.ts";
import { decodeCommands, decodeReplies, encodeCommands, encodeReplies } from "../engine/wire.ts";
import { unwrap } from "../error.ts";
import { logOutage } from "../log.ts";
import { BUSY_GAP_MS, Credits } from "./credit.ts";
import { Store } from "./store.ts";

/** A key that may be missing from a policy's list tries again after this long. */
const REFILE_AFTER_MS = 30_000;

/**
 * What a key needs of the place where it lives. Writes with no `await` between them commit together, and no answer
 * leaves before the writes that came before it are durable.
 */
export interface KeyStorage extends Tables {
  setAlarm(atMs: number): void;
  /** Deletes everything and then calls `done`, letting no call in meanwhile. */
  deleteAll(hasAlarm: boolean, done: () => void): Promise<void>;
  /** Drops the key's memory, and fails the calls in flight. */
  abort(reason: string): void;
}

interface Surroundings {
  clock: Clock;
  random: () => number;
  /** Another key's object. Only a key with history calls one. */
  objectOf?: (key: string, ownKey: string) => KeyObjectProtocol;
  /** The benchmark turns write-ahead credit off, to measure what it saves. */
  isCreditOff?: boolean;
}

/**
 * The engine on storage. It decides in memory, with no `await` between reading a bucket and writing it, so no two
 * commands can see the same permits.
 */
export class StoredKey implements KeyObjectProtocol {
  readonly #storage: KeyStorage;
  readonly #surroundings: Surroundings;
  readonly #clock: Clock;
  #store!: Store;
  #credits!: Credits;
  #isWatchingCredit = false;

  constructor(storage: KeyStorage, surroundings: Surroundings) {
    this.#storage = storage;
    this.#surroundings = surroundings;
    this.#clock = surroundings.clock;
    this.#open();
  }

  async run(commandsJson: string): Promise<string> {
    const commands = decodeCommands(commandsJson);
    const nowMs = this.#clock.now();
    const { state } = this.#store;
    const historiesBefore = state.histories.size;
    const replies: Replies = commands.map((command) => execute(state, command, nowMs));
    // Setting the alarm is what puts a key on its lists.
    if (state.histories.size > historiesBefore) this.#store.alarmAtMs = 0;
    // An admin's change can leave a key with nothing to remember long before its alarm.
    if (commands.some(({ op }) => COMMANDS[op]?.effect === "configures")) await this.#tidy(nowMs);
    else this.#save(nowMs);
    return encodeReplies(replies);
  }

  /** Checks apply the same refill, so it does not matter whether this runs early, late, twice or never. */
  async alarm(): Promise<void> {
    const nowMs = this.#clock.now();
    const { state } = this.#store;
    this.#store.alarmAtMs = 0;
    endOverrides(state, nowMs);
    for (const bucket of state.buckets()) state.put(refill(bucket, nowMs));
    sweepIds(state, nowMs);
    sweepTopUpIds(state, nowMs);
    // If this fails, the name is taken off by the next listing that meets it.
    for (const history of sweepHistories(state, nowMs)) void this.#tellList(history, nowMs);
    state.markChanged();
    await this.#tidy(nowMs);
  }

  #open(): void {
    const { random, isCreditOff } = this.#surroundings;
    this.#store = new Store(this.#storage, this.#clock.now(), random);
    this.#credits = new Credits(isCreditOff);
  }

  /** Forgets what is idle, and deletes all storage if that is everything. */
  async #tidy(nowMs: number): Promise<void> {
    const { state, alarmAtMs, isEmpty } = this.#store;
    forgetIdle(state, nowMs);
    this.#credits.prune();
    if (endTimesMs(state, nowMs).length > 0) {
      if (alarmAtMs > nextAlarmMs(state, nowMs)) {
        this.#store.alarmAtMs = 0;
        state.markChanged();
      }
      this.#save(nowMs);
      return;
    }
    state.takeChanges();
    if (!isEmpty) await this.#storage.deleteAll(alarmAtMs > 0, () => this.#open());
  }

  #save(nowMs: number): void {
    this.#write(this.#credits.cover(this.#store.state.takeChanges(), nowMs), nowMs);
  }

  #write(clients: Set<string>, nowMs: number): void {
    if (clients.size === 0) return;
    try {
      if (this.#store.alarmAtMs <= nowMs && this.#armAlarm(nowMs)) clients.add(NO_CLIENT);
      this.#store.write(clients, this.#credits);
    } catch (error) {
      // Memory is now ahead of storage, perhaps by a credit that nothing covers. Start again from storage.
      this.#storage.abort(`could not store a key's state: ${error}`);
    }
    this.#watchCredit();
  }

  #armAlarm(nowMs: number): boolean {
    const alarmAtMs = nextAlarmMs(this.#store.state, nowMs);
    if (alarmAtMs === Infinity) return false;
    this.#store.alarmAtMs = alarmAtMs;
    const unfiled = this.#unfiled();
    this.#storage.setAlarm(unfiled.length > 0 ? Math.min(alarmAtMs, nowMs + REFILE_AFTER_MS) : alarmAtMs);
    for (const history of unfiled) void this.#file(history);
    return true;
  }

  /**
   * Puts the key on the list of a policy under which it has history. No answer waits for that. Until it is done the
   * alarm is set early, in the same write as the usage, so neither a crash nor a list that is down can lose the name.
   */
  async #file(history: History): Promise<void> {
    if (!(await this.#tellList(history))) return;
    history.isFiled = true;
    const { alarmAtMs } = this.#store;
    if (alarmAtMs > 0 && this.#unfiled().length === 0) this.#storage.setAlarm(alarmAtMs);
  }

  #unfiled(): History[] {
    return [...this.#store.state.histories.values()].filter(({ isFiled }) => !isFiled);
  }

  async #tellList(history: History, endedAtMs?: number): Promise<boolean> {
    const [directory, command] = filingOf(history, endedAtMs);
    try {
      const object = this.#surroundings.objectOf?.(directory, history.key) as KeyObjectProtocol;
      decodeReplies(await object.run(encodeCommands([command]))).forEach(unwrap);
      return true;
    } catch (error) {
      logOutage("object-failed", error, { op: "file" });
      return false;
    }
  }

  /** A pending timer holds off eviction, so the exact state is always written before memory is dropped. */
  #watchCredit(): void {
    if (this.#isWatchingCredit || !this.#credits.isAnyOpen) return;
    this.#isWatchingCredit = true;
    this.#clock.after(BUSY_GAP_MS, () => {
      this.#isWatchingCredit = false;
      this.#write(this.#credits.withdrawUnused(), this.#clock.now());
      this.#watchCredit();
    });
  }
}
