import { decodeCommands, decodeReplies } from "../../src/engine/wire.ts";
import type { History } from "../history.ts";
import { type Bucket, charged, refilled } from "../model/bucket.ts";
import { longestMs } from "../model/calendar.ts";
import { Key } from "../model/key.ts";
import { capacityOf } from "../model/meters.ts";
import { differenceOf, expectedReply, isChange, tidy } from "../model/model.ts";
import { type Command, Doubt, type Reply } from "../model/terms.ts";
import { Journal } from "./journal.ts";

/** Write-ahead credit, as storage has it. */
export interface Credit {
  policy: string;
  client: string;
  record: { permits: number; untilMs: number };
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
  /** Each stored credit, with its bucket as it was written and as it was last seen. */
  #credits: (Credit & { written: Bucket; granted: number; usedAtMs: number })[] = [];
  #hadCredit = false;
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

  /** The object has lost its memory, and pays for that with all of its credit. */
  hearStart(isEmpty: boolean, stoppedAtMs: number, nowMs: number): void {
    this.#inTurn(() => {
      if (isEmpty) this.#key ??= new Key();
      this.#journal.note(this.#name, "the object starts");
      this.#judge((key) => {
        key.forgetWoken();
        for (const { written, record, usedAtMs } of this.#credits) {
          if (stoppedAtMs > usedAtMs + QUIET_MS) this.#fail("a quiet bucket kept its credit");
          key.put(charged(refilled(written, Math.min(record.untilMs, nowMs)), record.permits));
        }
      });
      this.#credits = [];
    });
  }

  hearStorage(credits: Credit[], nowMs: number): void {
    if (credits.length > 0 || this.#hadCredit)
      this.#inTurn(() => this.#judge((key) => this.#followCredits(key, credits, nowMs)));
    this.#hadCredit = credits.length > 0;
  }

  #followCredits(key: Key, credits: Credit[], nowMs: number): void {
    this.#credits = credits.flatMap((credit) => {
      const { record } = credit;
      const bucket = key.find(credit.policy, credit.client);
      if (!bucket) return [];
      const { granted } = bucket;
      const known = this.#credits.find((one) => one.record === record);
      if (!known && (record.permits > mostCreditOf(bucket) || record.untilMs > nowMs + CREDIT_MS))
        this.#fail(`a crash would cost too much: the credit is ${JSON.stringify(record)}`);
      if (!known) return { ...credit, written: bucket, granted, usedAtMs: nowMs };
      if (granted === known.granted) return known;
      if (granted - known.written.granted > record.permits || nowMs > record.untilMs)
        this.#fail(`a crash would forget grants: the credit is ${JSON.stringify(record)}`);
      return { ...known, granted, usedAtMs: nowMs };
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
      this.#credits = [];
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

/** A crash may cost a tenth of the capacity, and no more than the bucket regains within a minute. */
function mostCreditOf({ count: { rate }, former }: Bucket): number {
  const periods = 60_000 / longestMs(rate);
  const regained = rate.limit * (rate.algorithm.endsWith("window") ? Math.floor(periods) : periods);
  return rate.limit < 20 || former.length > 0 ? 0 : Math.min(capacityOf(rate) / 10, regained);
}
