import { decodeCommands, decodeReplies } from "../../src/engine/wire.ts";
import type { History } from "../history.ts";
import { differenceOf, isChange, isRead } from "../model/model.ts";
import type { BucketDecision, Check, Command, Reply } from "../model/terms.ts";
import { Journal } from "./journal.ts";
import { type Clock, Purses } from "./purses.ts";

/** A command may wait this long to share a call, which carries this many at most. */
const SHARING_MS = 50;
const MAX_SHARED = 128;
/** With this many checks of one key unanswered, the next is refused without asking. */
const MAX_UNANSWERED = 4096;
const MAX_REFUSAL_AGE_MS = 1000;
/** An object that falls silent within this time of a refusal is taken to be flooded. */
const FLOOD_MS = 10_000;

const REASONS: Record<string & Check["onError"], (string | undefined)[]> = {
  allow: [undefined],
  deny: ["unavailable"],
  local: [undefined, "limited", "blocked", "cost-exceeds-limit"],
};

/** What reads or changes a key must find there what its isolate has granted. A block waits for nothing. */
const waitsForTelling = (command: Command) =>
  command.op !== "block" && Boolean(isChange(command) || isRead(command) || command.peek);

/** One command, from when the limiter hands it down until it is answered. */
interface Errand {
  key: string;
  command: Command;
  askedAtMs: number;
  othersOpen: number;
  /** When the isolate had told the object of an overdraft, for a command that waits for that. */
  toldAtMs?: number;
  sentAtMs?: number;
  /** How its call ended, and when. It has no reply if the call failed or was given up. */
  heard?: { atMs: number; reply?: Reply; isOverloaded?: boolean };
}

interface Backend {
  send(key: string, command: Command): Promise<Reply>;
  recall?(key: string, checks: Check[]): BucketDecision[] | undefined;
  grantTogether?(checks: Check[]): BucketDecision[] | undefined;
}

/**
 * Stands at both ends of one isolate's backend. Every answer that comes out of it must have a source: the object, a
 * refusal that the object gave within a second, a lease or an overdraft, or `onError` after a real failure.
 */
export class Auditor {
  /** How many refusals the isolate has repeated without asking. */
  recalls = 0;
  readonly #name: string;
  readonly #journal: Journal;
  readonly #purses: Purses;
  readonly #clock: Clock;
  readonly #timeoutMs: number;
  readonly #errands = new Map<number, Errand>();
  /** The refusals that may be repeated, by key and question, and when each key last changed through this isolate. */
  readonly #refusals = new Map<string, Map<string, Errand[]>>();
  readonly #changedAtMs = new Map<string, number>();
  /** A call for each of these has failed. What the isolate then owes goes first, so a command may leave late or never. */
  readonly #failedKeys = new Set<string>();
  /** An answer for each of these has come after its call was given up. */
  readonly #lateKeys = new Set<string>();
  readonly #lastRefusals = new Map<string, Errand>();
  readonly #mostLent = new Map<string, number>();
  #serial = 0;

  constructor(index: number, history: History, clock: Clock, timeoutMs: number) {
    this.#name = `isolate ${index}`;
    this.#journal = new Journal(history, clock);
    this.#purses = new Purses(this.#journal, clock, (key, message) => this.#fail(key, message));
    this.#clock = clock;
    this.#timeoutMs = timeoutMs;
  }

  /** The backend, with the auditor before it. */
  follow<Real extends object>(real: Real): Real {
    const backend = real as unknown as Backend;
    const followed: Backend = {
      send: (key, command) => this.#send(backend, key, command),
      recall: (key, checks) => {
        const decisions = backend.recall?.(key, checks);
        if (decisions) this.#judgeRecall(key, checks, decisions);
        return decisions;
      },
      grantTogether: (checks) => {
        const entry = this.#purses.ask(checks);
        const decisions = backend.grantTogether?.(checks);
        entry.grants = decisions;
        return decisions;
      },
    };
    return { ...real, ...followed };
  }

  /** A call to an object, with the auditor on its wire. */
  followCall(key: string, commandsJson: string, answer: Promise<string>): Promise<string> {
    const commands: Command[] = decodeCommands(commandsJson) as never;

    const errands = commands.map((command) => this.#noteSending(key, command));
    if (errands.filter(Boolean).length > MAX_SHARED)
      this.#fail(key, `a call carried ${commands.length} commands`);
    const call = this.#purses.send(
      key,
      commands,
      errands.map((errand) => errand?.askedAtMs),
    );
    let isOpen = true;
    const hear = (replies?: Reply[], isOverloaded?: boolean) => {
      if (!isOpen) return void this.#lateKeys.add(key);
      isOpen = false;
      cancel();
      this.#purses.hear(call, replies);
      if (!replies) this.#failedKeys.add(key);
      if (commands.some(({ op }) => op === "updateLeases"))
        for (const errand of this.#errands.values())
          if (errand.key === key && waitsForTelling(errand.command)) errand.toldAtMs = this.#clock.now();
      for (const { lent } of replies?.flatMap(({ leaseStates = [] }) => leaseStates) ?? [])
        this.#mostLent.set(key, Math.max(lent?.permits ?? 0, this.#mostLent.get(key) ?? 0));
      for (const [index, errand] of errands.entries()) {
        if (!errand) continue;
        errand.heard = { atMs: this.#clock.now(), reply: replies?.[index], isOverloaded };
        this.#noteRefusal(errand);
      }
    };
    const cancel = this.#clock.after(this.#timeoutMs, hear);
    answer.then(
      (json) => hear(decodeReplies(json) as never),
      (error) => hear(undefined, error.message.includes("is overloaded")),
    );
    return answer;
  }

  /** The isolate has lived until nothing was left to happen. */
  close(): void {
    for (const { key, command } of this.#errands.values())
      this.#fail(key, `${command.op} was never answered`);
    this.#purses.close();
  }

  #send(backend: Backend, key: string, command: Command): Promise<Reply> {
    const trace = ++this.#serial;
    const errand: Errand = { key, command, askedAtMs: this.#clock.now(), othersOpen: this.#errands.size };
    const { op, checks = [], peek } = command;
    const entry = op === "check" && !peek ? this.#purses.ask(checks) : undefined;
    this.#errands.set(trace, errand);
    if (op !== "check") this.#purses.tell(key, (purse) => purse.doubt());
    const answer = backend.send(key, { ...command, trace });
    const close = (reply: Reply | undefined) => {
      this.#errands.delete(trace);
      const isLocal = this.#judge(errand, reply);
      if (isLocal && entry)
        (errand.sentAtMs === undefined ? entry : this.#purses.ask(checks, true)).grants = reply?.decisions;
      if (op === "check" || isRead(command)) return;
      this.#changedAtMs.set(key, this.#clock.now());
      this.#purses.tell(key, (purse, atMs) => (isChange(command) ? purse.outdate(atMs) : purse.doubt()));
    };
    answer.then(close, () => close(undefined));
    return answer;
  }

  #noteSending(key: string, command: Command): Errand | undefined {
    const errand = this.#errands.get(command.trace ?? 0);
    this.#journal.note(key, "sends", command);
    if (!errand) return undefined;
    const { op } = errand.command;
    const heldMs = this.#clock.now() - Math.max(errand.askedAtMs, errand.toldAtMs ?? 0);
    if (errand.sentAtMs !== undefined) this.#fail(key, `${op} was sent twice`);
    if (errand.key !== key) this.#fail(key, `${op} went to another key's object`);
    if (heldMs > (isChange(errand.command) ? 0 : SHARING_MS) && !this.#failedKeys.has(key))
      this.#fail(key, `${op} waited ${heldMs} ms for its call`);
    errand.sentAtMs = this.#clock.now();
    return errand;
  }

  /** Returns whether the isolate granted by itself. */
  #judge(errand: Errand, reply: Reply | undefined): boolean {
    const { key, command, heard, sentAtMs } = errand;
    const { op, checks = [] } = command;
    const { decisions } = reply ?? {};
    this.#journal.note(key, `answers ${op} with`, reply);
    // A slot from an outage is tended in the isolate, which tells the object without waiting for it.
    if (op === "endSlot" || op === "renewSlot") return false;
    // A refusal may wait for a lease that is on its way.
    const isPunctual = this.#clock.now() === heard?.atMs || (heard && checks.some(({ leaseMs }) => leaseMs));
    if (sentAtMs !== undefined && !heard?.reply && !isPunctual)
      this.#fail(key, `${op} was given up ${this.#clock.now() - sentAtMs} ms after its call left`);

    if (!reply) {
      if (heard?.reply && !heard.reply.error) this.#fail(key, `${op} failed, although the object answered`);
    } else if (decisions?.[0]?.degraded) this.#judgeFallback(errand, decisions);
    else if (
      decisions &&
      op === "check" &&
      !command.peek &&
      !isRefused(checks, decisions) &&
      !wasGranted(errand)
    )
      return true;
    else if (decisions && sentAtMs === undefined) this.#judgeRecall(key, checks, decisions);
    else if (heard?.reply) {
      // Permits that the isolate holds count as remaining there.
      const own = heard.reply.decisions?.map((decision, index) => {
        const { estimated, remaining = 0 } = decisions?.[index] ?? {};
        const held = remaining - decision.remaining;
        const isLeased = estimated && !decision.reason && held > 0 && held <= (this.#mostLent.get(key) ?? 0);
        return { reason: undefined, ...decision, ...(isLeased && { remaining }) };
      });
      const expected = own ? { decisions: own } : heard.reply;
      const difference = differenceOf(expected, reply);
      if (difference) this.#fail(key, `the object's answer to ${op} changed on its way: ${difference}`);
    }
    return false;
  }

  #judgeFallback({ key, command, heard, sentAtMs, othersOpen }: Errand, decisions: BucketDecision[]): void {
    const { checks = [] } = command;
    this.#purses.tell(key, (purse) => {
      purse.isTroubled = true;
    });
    if (heard?.reply) this.#fail(key, "a decision is degraded, although the object answered");
    const isShed = sentAtMs === undefined && !this.#failedKeys.has(key);
    if (isShed && othersOpen < MAX_UNANSWERED)
      this.#fail(key, "a decision is degraded, although the object was not asked");
    // Grants that could not be moved stand as they were counted.
    if (command.op === "postpone") return;
    // Silence soon after a refusal is taken for a flood, and so is the failure of a debt that went first.
    const refusal = this.#lastRefusals.get(key);
    const sinceRefusalMs = this.#clock.now() - (refusal?.heard?.atMs ?? -Infinity);
    const isTimeout = heard !== undefined && heard.isOverloaded === undefined;
    const mayBeFlood = !heard || (isTimeout && (sinceRefusalMs <= FLOOD_MS || this.#lateKeys.has(key)));
    const isSameAlone =
      refusal?.othersOpen === 0 &&
      othersOpen === 0 &&
      checks.length === 1 &&
      questionOf(checks) === questionOf(refusal.command.checks ?? []);
    const isFlood =
      isTimeout &&
      isSameAlone &&
      sinceRefusalMs < FLOOD_MS &&
      !checks[0]?.shadow &&
      !refusal.heard?.reply?.decisions?.[0]?.unit &&
      refusal.heard?.reply?.decisions?.[0]?.reason === "limited" &&
      refusal.askedAtMs > (this.#changedAtMs.get(key) ?? 0);
    for (const [index, { reason, retryAfterMs }] of decisions.entries()) {
      if ((reason === "unavailable" || reason === "overloaded") && retryAfterMs !== 1000)
        this.#fail(key, `a refusal that knows nothing of the bucket advises ${retryAfterMs} ms`);
      const { onError = "local" } = checks[index] as Check;
      const isRight =
        heard?.isOverloaded || isShed || isFlood
          ? reason === "overloaded" || (onError === "local" && reason !== undefined)
          : REASONS[onError].includes(reason) || (mayBeFlood && reason === "overloaded");
      if (!isRight)
        this.#fail(key, `under onError = "${onError}", the reason of a degraded decision was ${reason}`);
    }
  }

  #noteRefusal(errand: Errand): void {
    const { key, command, heard } = errand;
    const { op, checks = [], peek } = command;
    if (heard?.reply?.decisions?.some(({ reason }) => reason)) this.#lastRefusals.set(key, errand);
    if (op !== "check" || peek || !heard?.reply?.decisions) return;
    if (!isRefused(checks, heard.reply.decisions)) return void this.#changedAtMs.set(key, heard.atMs);
    const byQuestion = this.#refusals.get(key) ?? new Map<string, Errand[]>();
    const question = questionOf(checks);
    const recent = byQuestion
      .get(question)
      ?.filter(({ askedAtMs }) => askedAtMs + MAX_REFUSAL_AGE_MS > heard.atMs);
    this.#refusals.set(key, byQuestion.set(question, [errand, ...(recent ?? []).slice(0, MAX_SHARED)]));
  }

  #judgeRecall(key: string, checks: Check[], decisions: BucketDecision[]): void {
    const nowMs = this.#clock.now();
    this.recalls++;
    this.#journal.count("refusals that an isolate repeated");
    const flawOf = ({ askedAtMs, heard }: Errand): string | undefined => {
      const { atMs = 0, reply } = heard ?? {};
      const originals = reply?.decisions ?? [];
      const lifeMs = Math.min(
        ...originals.map((original, index) => lifeMsOf(checks[index] as Check, original)),
      );
      if (nowMs - askedAtMs >= lifeMs) return `it stood for ${lifeMs} ms, and is ${nowMs - askedAtMs} ms old`;
      const changedAtMs = this.#changedAtMs.get(key) ?? 0;
      if (askedAtMs < changedAtMs && changedAtMs < nowMs) return "this isolate has changed the key since";
      const aged = originals.map(
        ({ reason, limit, periodMs, used, remaining, resetMs, retryAfterMs, paused }) => ({
          ...{ reason, limit, periodMs, used, remaining, paused },
          resetMs: Math.max(0, resetMs - (nowMs - atMs)),
          retryAfterMs: retryAfterMs && retryAfterMs - (nowMs - atMs),
        }),
      );
      return differenceOf(aged, decisions);
    };
    const originals = this.#refusals.get(key)?.get(questionOf(checks)) ?? [];
    if (originals.length === 0) this.#fail(key, "a refusal was repeated that the object never gave");
    else if (originals.every(flawOf))
      this.#fail(key, `a refusal was repeated, although ${flawOf(originals[0] as Errand)}`);
  }

  #fail(key: string, message: string): void {
    this.#journal.report(key, `in ${this.#name}, ${message}`);
  }
}

export const isRefused = (checks: Check[], decisions: BucketDecision[]) =>
  decisions.some(({ reason }, index) => reason && !checks[index]?.shadow);

const wasGranted = ({ command, heard }: Errand) =>
  heard?.reply?.decisions !== undefined && !isRefused(command.checks ?? [], heard.reply.decisions);

/** All that a decision depends on. */
const questionOf = (checks: Check[]) =>
  checks
    .map(({ policy, client, cost, maxWaitMs, id, plan, anchor, rate, blockForMs, shadow, ignoresBlocks }) => [
      [policy, client, cost, maxWaitMs, id, plan, anchor, blockForMs, shadow, ignoresBlocks],
      rate && [rate.algorithm, rate.scope, rate.limit, rate.periodMs, rate.burst, rate.anchor],
    ])
    .join();

/** How long the object would go on giving a decision, and at most a second. */
function lifeMsOf(
  { id, blockForMs, maxWaitMs }: Check,
  { reason, pending, retryAfterMs, standsMs }: BucketDecision,
): number {
  if (id !== undefined || pending || (blockForMs && reason === "limited")) return 0;
  const standsForMs = reason ? (maxWaitMs ? standsMs : retryAfterMs) : undefined;
  return Math.min(MAX_REFUSAL_AGE_MS, standsForMs ?? Infinity);
}
