import { decodeCommands, decodeReplies } from "../../src/engine/wire.ts";
import type { History } from "../history.ts";
import { type Bucket, charged, refilled } from "../model/bucket.ts";
import { longestMs } from "../model/calendar.ts";
import { Key } from "../model/key.ts";
import { capacityOf } from "../model/meters.ts";
import { differenceOf, expectedReply, isChange, tidy } from "../model/model.ts";
import { type Command, Doubt, type Reply } from "../model/terms.ts";
import { Journal } from "./journal.ts";

/** A bucket that storage holds. It has the same `record` until it is written again. */
export interface StoredBucket {
  policy: string;
  client: string;
  record: { credit?: { permits: number; untilMs: number } };
}

const CREDIT_MS = 10_000;
/** A bucket writes its exact state within this time of going quiet. */
const QUIET_MS = 800;

/**
 * Holds every answer of one key's object to the model. It stands beside the object and reads the object's clock, so
 * latency, skew and lost calls leave it no doubt.
 */
export class Referee {
  readonly #name: string;
  readonly #journal: Journal;
  /** There is none after a `Doubt`, until the object starts again with nothing stored. */
  #key: Key | undefined = new Key();
  /** Each stored bucket, as it was written and as it was last seen. */
  #stored: (StoredBucket & { written: Bucket; granted: number; lasting: number; usedAtMs: number })[] = [];
  #turn: Promise<void> = Promise.resolve();

  constructor(name: string, history: History, clock: { now(): number }) {
    this.#name = name;
    this.#journal = new Journal(history, clock);
  }

  hearCall(commandsJson: string, answer: Promise<string>, nowMs: number): void {
    this.#inTurn(async () => {
      const commands: Command[] = decodeCommands(commandsJson) as never;
      const replies: Reply[] = decodeReplies(await answer) as never;
      for (const [index, sent] of commands.entries()) {
        // A suffix on an operation's name only keeps older objects from carrying it out.
        const command = { ...sent, op: sent.op.replace(/\/.*/, "") };
        commands[index] = command;
        this.#judge((key) => this.#compare(key, command, replies[index] as Reply, nowMs));
        this.#journal.count(this.#key ? "answers of objects held to the model" : "answers beyond the model");
      }
      if (commands.some(isChange)) this.#judge((key) => tidy(key, nowMs));
    });
  }

  hearAlarm(nowMs: number): void {
    this.#inTurn(() => this.#judge((key) => tidy(key, nowMs)));
  }

  /** The object has lost its memory. It pays for that with all of its credit, and forgets what it need not have stored. */
  hearStart(isEmpty: boolean, stoppedAtMs: number, nowMs: number): void {
    this.#inTurn(() => {
      if (isEmpty) this.#key ??= new Key();
      this.#journal.note(this.#name, "the object starts");
      this.#judge((key) => {
        key.forgetWoken();
        const isStored = (bucket: Bucket) =>
          this.#stored.some(({ policy, client }) => key.find(policy, client) === bucket);
        key.forget((bucket) => bucket.fleeting > 0 && !isStored(bucket));
        for (const { policy, client, written, record, usedAtMs } of this.#stored) {
          const { credit } = record;
          if (credit && stoppedAtMs > usedAtMs + QUIET_MS) this.#fail("a quiet bucket kept its credit");
          if (credit) key.put(charged(refilled(written, Math.min(credit.untilMs, nowMs)), credit.permits));
          else if ((key.find(policy, client)?.fleeting ?? 0) > written.fleeting) key.put(written);
        }
      });
      this.#stored = this.#stored.filter(({ record }) => !record.credit);
    });
  }

  hearStorage(stored: StoredBucket[], nowMs: number): void {
    this.#inTurn(() => this.#judge((key) => this.#followStorage(key, stored, nowMs)));
  }

  #followStorage(key: Key, stored: StoredBucket[], nowMs: number): void {
    this.#stored = stored.flatMap((one) => {
      const { record } = one;
      const { credit } = record;
      const bucket = key.find(one.policy, one.client);
      if (!bucket) return [];
      const { granted } = bucket;
      const known = this.#stored.find((other) => other.record === record);
      if (!known && credit && (credit.permits > mostCreditOf(bucket) || credit.untilMs > nowMs + CREDIT_MS))
        this.#fail(`a crash would cost too much: the credit is ${JSON.stringify(credit)}`);
      if (!known) return { ...one, written: bucket, granted, usedAtMs: nowMs, lasting: lastingOf(bucket) };
      if (granted === known.granted || !credit) return known;
      const lasting = lastingOf(bucket);
      if (
        lasting - lastingOf(known.written) > credit.permits ||
        (lasting > known.lasting && nowMs > credit.untilMs)
      )
        this.#fail(`a crash would forget grants: the credit is ${JSON.stringify(credit)}`);
      return { ...known, granted, lasting, usedAtMs: nowMs };
    });
  }

  #compare(key: Key, command: Command, reply: Reply, nowMs: number): void {
    this.#journal.note(this.#name, "is asked", command);
    this.#journal.note(this.#name, "  answers", reply);
    const difference = differenceOf(expectedReply(key, command, nowMs, reply), reply);
    if (difference) this.#fail(`in the object's answer to ${command.op}, ${difference}`);
  }

  #judge(step: (key: Key) => void): void {
    try {
      if (this.#key) step(this.#key);
    } catch (error) {
      if (!(error instanceof Doubt)) throw error;
      this.#key = undefined;
      this.#stored = [];
    }
  }

  #fail(message: string): void {
    this.#journal.report(this.#name, message);
  }

  /** Answers are ready in another order than their commands were carried out, so each waits for those before it. */
  #inTurn(step: () => Promise<void> | void): void {
    this.#turn = this.#turn.then(step);
  }
}

/** The permits that no crash may forget. */
const lastingOf = ({ granted, fleeting }: Bucket) => granted - fleeting;

/** A crash may cost a tenth of the capacity, and no more than the bucket regains within a minute. */
function mostCreditOf({ count: { rate }, former }: Bucket): number {
  const periods = 60_000 / longestMs(rate);
  const regained = rate.limit * (rate.algorithm.endsWith("window") ? Math.floor(periods) : periods);
  return rate.limit < 20 || former.length > 0 ? 0 : Math.min(capacityOf(rate) / 10, regained);
}
