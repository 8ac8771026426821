import {
  type BucketDecision,
  type BucketRef,
  type Check,
  type Command,
  type Reply,
  sum,
} from "../model/terms.ts";
import type { Journal } from "./journal.ts";
import { Purse } from "./purse.ts";

export interface Clock {
  now(): number;
  after(durationMs: number, action: () => void): () => void;
}

/** Checks that were put to the backend. They have `grants` once it turns out that the isolate granted them itself. */
interface Asking {
  checks: Check[];
  grants?: BucketDecision[];
  isLate: boolean;
}

interface Call {
  key: string;
  commands: Command[];
  madeAtMs: number[];
  /** No other call for the key has been away while this one was. */
  isAlone: boolean;
}

const mayBeLocal = ({ leaseMs, overdraft, cost, id, maxWaitMs, provisional }: Check) =>
  Boolean(leaseMs || overdraft) && cost > 0 && id === undefined && !maxWaitMs && !provisional;

/**
 * The purses of one isolate. Whether a check was granted there is known only after the leaseUpdates that it caused have
 * left, so events are noted in their true order, and judged a millisecond later.
 */
export class Purses {
  readonly #journal: Journal;
  readonly #clock: Clock;
  readonly #fail: (key: string, message: string) => void;
  readonly #purses = new Map<string, Map<string, Purse>>();
  readonly #away = new Map<string, Set<Call>>();
  readonly #endedAtMs = new Map<string, number>();
  /** After any call for a key has failed, its leaseUpdates may wait behind debts. */
  readonly #failedKeys = new Set<string>();
  #events: { atMs: number; judge: (atMs: number) => void; asking?: Asking }[] = [];

  constructor(journal: Journal, clock: Clock, fail: (key: string, message: string) => void) {
    this.#journal = journal;
    this.#clock = clock;
    this.#fail = fail;
  }

  ask(checks: Check[], isLate = false): Asking {
    const asking: Asking = { checks, isLate };
    this.#note((atMs) => this.#judgeAsking(asking, atMs), asking);
    return asking;
  }

  send(key: string, commands: Command[], askedAtMs: (number | undefined)[]): Call {
    const away = this.#away.get(key) ?? new Set();
    const madeAtMs = askedAtMs.map((atMs) => atMs ?? this.#clock.now());
    // An answer of this instant may not have reached the isolate yet.
    const isAlone =
      away.size === 0 && commands.length === 1 && this.#endedAtMs.get(key) !== this.#clock.now();
    const call = { key, commands, madeAtMs, isAlone };
    for (const other of away) other.isAlone = false;
    this.#away.set(key, away.add(call));
    this.#note((atMs) => {
      for (const purse of this.#ofKey(key)) purse.doubt();
      for (const { leaseUpdates = [], checks = [] } of commands) {
        for (const update of leaseUpdates) {
          const late = this.#events.filter((event) => event.atMs === atMs && event.asking?.isLate);
          const unplaced = sum(late, ({ asking }) => sum(asking?.checks ?? [], ({ cost }) => cost));
          this.#judge(key, this.#of(key, update).send(update, atMs, unplaced));
          const { termMs, wanted } = update.renewal ?? {};
          const leaseMs = checks.find(({ policy }) => policy === update.policy)?.leaseMs ?? termMs;
          if (wanted && termMs !== leaseMs)
            this.#fail(key, `a lease of ${termMs} ms was asked for, not ${leaseMs}`);
        }
      }
    });
    return call;
  }

  /** A call has ended. It has no `replies` if it failed, or was given up. */
  hear(call: Call, replies: Reply[] | undefined): void {
    const { key, commands, madeAtMs, isAlone } = call;
    this.#away.get(key)?.delete(call);
    this.#endedAtMs.set(key, this.#clock.now());
    if (!replies) this.#failedKeys.add(key);
    this.#note((atMs) => {
      for (const [index, { leaseUpdates = [] }] of commands.entries()) {
        for (const [at, update] of leaseUpdates.entries()) {
          const [purse, leaseState] = [this.#of(key, update), replies?.[index]?.leaseStates?.[at]];
          if (leaseState) purse.hear(update, leaseState, madeAtMs[index] as number, atMs, isAlone);
          else purse.isTroubled = true;
          if (leaseState?.lent) this.#journal.count("leases");
        }
      }
    });
  }

  /** Something other than its leaseUpdates tells on what the isolate holds of a key. */
  tell(key: string, action: (purse: Purse, atMs: number) => void): void {
    this.#note((atMs) => {
      for (const purse of this.#ofKey(key)) action(purse, atMs);
    });
  }

  close(): void {
    for (const [key, purses] of this.#purses)
      for (const purse of purses.values()) this.#judge(key, purse.close());
  }

  #judgeAsking({ checks, grants, isLate }: Asking, atMs: number): void {
    for (const [index, check] of checks.entries()) {
      const { key, cost, leaseMs, overdraft } = check;
      if (grants && !checks.every(mayBeLocal))
        this.#fail(key, "the isolate granted what only the object may");
      if (!isLate)
        this.#journal.count(leaseMs || overdraft ? "checks under a lease or an overdraft" : "other checks");
      if (!leaseMs && !overdraft) continue;
      const [purse, decision] = [this.#of(key, check), grants?.[index]];
      purse.meet(check, checks.length === 1 && mayBeLocal(check) && !isLate);
      if (decision) {
        this.#journal.count("grants from a lease or an overdraft");
        this.#judge(key, purse.grant(check, decision, atMs, isLate || checks.length > 1));
      } else if (checks.length === 1 && mayBeLocal(check) && purse.covers(cost, atMs))
        this.#fail(key, `a check of ${cost} was not granted from the lease that covered it`);
    }
  }

  #note(judge: (atMs: number) => void, asking?: Asking): void {
    if (this.#events.push({ atMs: this.#clock.now(), judge, asking }) === 1)
      this.#clock.after(1, () => this.#catchUp());
  }

  #catchUp(): void {
    const isPast = ({ atMs }: { atMs: number }) => atMs < this.#clock.now();
    const [past, present] = [this.#events.filter(isPast), this.#events.filter((event) => !isPast(event))];
    this.#events = past.filter(({ asking }) => asking?.isLate);
    for (const { atMs, judge } of past) judge(atMs);
    this.#events = present;
    if (present.length > 0) this.#clock.after(1, () => this.#catchUp());
  }

  #judge(key: string, breach: string | undefined): void {
    if (breach) this.#fail(key, breach);
  }

  #ofKey(key: string): Purse[] {
    return [...(this.#purses.get(key)?.values() ?? [])];
  }

  #of(key: string, { policy, client }: BucketRef): Purse {
    const purses = this.#purses.get(key) ?? new Map<string, Purse>();
    const name = `${policy.toLowerCase()} ${client}`;
    const purse = purses.get(name) ?? new Purse();
    this.#purses.set(key, purses.set(name, purse));
    purse.isTroubled ||= this.#failedKeys.has(key);
    return purse;
  }
}
