import { sleep } from "../../clock.ts";
import type { Command, Reply } from "../../engine/protocol.ts";
import { type BatchBackend, NoAnswer } from "../backend.ts";
import { type Host, RETRY_PAUSES_MS } from "../host.ts";
import { Waiters } from "../waiters.ts";
import type { Debts } from "./debts.ts";

const DEBTS_PER_CALL = 1000;
const KEYS_PER_ROUND = 25;
const ROUND_GAP_MS = 1000;
const RETRIES_GAP_MS = 5000;

/** One key's debts on their way. */
interface Payment {
  waiters: Waiters;
  /** The request that makes it may die unheard, so by this time it counts as over. */
  endsByMs: number;
  isAnswered?: boolean;
  failure?: NoAnswer;
}

/** Brings an isolate's debts to their objects, once those are back. */
export class Payer {
  readonly #payments = new Map<string, Payment>();
  readonly #backend: BatchBackend;
  readonly #host: Host;
  readonly #debts: Debts;
  readonly #onReply: (key: string, command: Command, reply: Reply) => void;
  #nextRoundAtMs = 0;
  #nextRetriesAtMs = 0;

  constructor(
    backend: BatchBackend,
    host: Host,
    debts: Debts,
    onReply: (key: string, command: Command, reply: Reply) => void,
  ) {
    this.#backend = backend;
    this.#host = host;
    this.#debts = debts;
    this.#onReply = onReply;
  }

  /** Pays a key's debts, or waits for the request that does. It gives the failure, if the object is still down. */
  async pay(key: string): Promise<NoAnswer | undefined> {
    const payment = this.#start(key);
    if (!payment || payment.isAnswered) return undefined;
    const { timeoutMs } = this.#backend;
    await payment.waiters.wait(2 * timeoutMs);
    return payment.isAnswered ? undefined : (payment.failure ?? NoAnswer.after(timeoutMs));
  }

  /** Tries the keys that have waited longest, off the request's path. Their own callers may never come back here. */
  paySome(): void {
    const nowMs = this.#host.now();
    if (nowMs < this.#nextRoundAtMs) return;
    this.#nextRoundAtMs = nowMs + ROUND_GAP_MS;
    for (const key of [...this.#debts.byKey.keys()].slice(0, KEYS_PER_ROUND)) this.#start(key);
  }

  /** Keeps the present request alive to try again, in case it is the isolate's last. */
  payLater(): void {
    const nowMs = this.#host.now();
    if (this.#debts.byKey.size === 0 || nowMs < this.#nextRetriesAtMs) return;
    this.#nextRetriesAtMs = nowMs + RETRIES_GAP_MS;
    this.#host.waitUntil(this.#retry());
  }

  async #retry(): Promise<void> {
    for (const pauseMs of RETRY_PAUSES_MS) {
      await sleep(this.#host, pauseMs);
      if (this.#debts.byKey.size === 0) break;
      this.paySome();
    }
  }

  #start(key: string): Payment | undefined {
    const running = this.#payments.get(key);
    if (running && this.#host.now() < running.endsByMs) return running;
    if (this.#debts.due(key).length === 0) return undefined;
    const payment = { waiters: new Waiters(this.#host), endsByMs: 0 };
    this.#payments.set(key, payment);
    this.#host.waitUntil(this.#carryOut(key, payment));
    return payment;
  }

  async #carryOut(key: string, payment: Payment): Promise<void> {
    const send = (commands: Command[]) => {
      payment.endsByMs = this.#host.now() + 2 * this.#backend.timeoutMs;
      return this.#backend.sendAll(key, commands);
    };
    try {
      // A sum that may have arrived must keep its size. So a read goes first, and sums grow for as long as that fails.
      await send([{ op: "inspect" }]);
      for (let due = this.#debts.due(key); due.length > 0; ) {
        const debts = due.slice(0, DEBTS_PER_CALL);
        for (const debt of debts) debt.growsUntilMs = undefined;
        const replies = await send(debts.map(({ command }) => command));
        // An object of an earlier release may not know a policy yet. Any other error would only be repeated.
        const tooNew = replies.find((reply) => "error" in reply && reply.error.status === 503);
        if (tooNew) throw new NoAnswer(JSON.stringify(tooNew));
        due = this.#debts.drop(key, debts);
        for (const [at, reply] of replies.entries())
          if (!("error" in reply)) this.#onReply(key, debts[at]?.command as Command, reply);
        // Requests that wait on would time out and add debts, so under steady traffic this would never end.
        payment.isAnswered = true;
        payment.waiters.wakeAll();
      }
      payment.isAnswered = true;
    } catch (error) {
      if (!(error instanceof NoAnswer)) throw error;
      payment.failure = error;
    } finally {
      if (this.#payments.get(key) === payment) this.#payments.delete(key);
      payment.waiters.wakeAll();
    }
  }
}
