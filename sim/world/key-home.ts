import { StoredKey } from "../../src/object/stored-key.ts";
import type { Referee } from "../oracle/referee.ts";
import type { Random } from "../random.ts";
import { Disk } from "./disk.ts";
import type { Time } from "./time.ts";

/** Cloudflare drops an object's memory after this long without an event. */
const EVICTION_MS = 10_000;
const MAX_ALARM_DELAY_MS = 60_000;

/** What the runtime does for one key: it starts the object, evicts it, and rings its alarm. */
export class KeyHome {
  readonly disk = new Disk();
  readonly #time: Time;
  readonly #random: Random;
  readonly #skewMs: number;
  readonly #referee: Referee | undefined;
  #running: { key: StoredKey; machine: { isAlive: boolean }; now: () => number; isNew: boolean } | undefined;
  #stoppedAtMs = 0;
  #usedAtMs = 0;
  #alarm: { atMs: number | undefined; cancel?: () => void } = { atMs: undefined };

  constructor(time: Time, random: Random, skewMs: number, referee?: Referee) {
    this.#referee = referee;
    this.#time = time;
    this.#random = random;
    this.#skewMs = skewMs;
  }

  run(commands: string): Promise<string> {
    return this.#deliver((key, nowMs) => {
      const replies = key.run(commands);
      this.#referee?.hearCall(commands, replies, nowMs);
      return replies;
    });
  }

  /** The object carries out a call, and dies before its writes are durable. */
  crashDuring(commands: string): void {
    this.disk.withoutCommit(() => this.#wake().key.run(commands));
    this.stop();
  }

  /** Drops the object's memory and its timers. */
  stop(): void {
    if (!this.#running) return;
    this.#running.machine.isAlive = false;
    if (!this.#running.isNew) this.#stoppedAtMs = this.#running.now();
    this.#running = undefined;
  }

  #deliver<Result>(event: (key: StoredKey, nowMs: number) => Result): Result {
    const running = this.#wake();
    const nowMs = running.now();
    if (running.isNew) this.#referee?.hearStart(this.disk.isEmpty, this.#stoppedAtMs, nowMs);
    running.isNew = false;
    const result = event(running.key, nowMs);
    this.#referee?.hearStorage(this.disk.buckets, nowMs);
    this.#followAlarm();
    return result;
  }

  /** Each start may be on another machine, whose clock differs. */
  #wake() {
    if (this.#time.now() - this.#usedAtMs >= EVICTION_MS) this.stop();
    this.#usedAtMs = this.#time.now();
    if (this.#running) return this.#running;
    const machine = { isAlive: true };
    const { now, after } = this.#time.of(machine, this.#random.integer(-this.#skewMs, this.#skewMs));
    const clock = {
      now,
      after: (durationMs: number, action: () => void) => after(durationMs, () => this.#deliver(action)),
    };
    this.#running = {
      key: new StoredKey(this.disk, { clock, random: this.#random.next }),
      machine,
      now,
      isNew: true,
    };
    return this.#running;
  }

  #followAlarm(): void {
    const atMs = this.disk.alarmAtMs;
    if (atMs === this.#alarm.atMs) return;
    this.#alarm.cancel?.();
    this.#alarm = { atMs };
    if (atMs === undefined) return;
    const delayMs = atMs - this.#time.now() + this.#random.upTo(MAX_ALARM_DELAY_MS);
    this.#alarm.cancel = this.#time.after(delayMs, () => {
      this.disk.alarmAtMs = this.#alarm.atMs = undefined;
      this.#deliver((key, nowMs) => {
        this.#referee?.hearAlarm(nowMs);
        return key.alarm();
      });
    });
  }
}
