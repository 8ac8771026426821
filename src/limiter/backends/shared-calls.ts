import { waitUntil } from "cloudflare:workers";
import type { Command, Reply } from "../../engine/protocol.ts";
import { type Failure, unwrap } from "../../error.ts";
import { type Backend, type BatchBackend, NoAnswer } from "../backend.ts";
import type { Host } from "../host.ts";
import { BoundedMap } from "./bounded-map.ts";

/** Calls for one key that an isolate has in flight, besides the one that found it quiet, before items queue. */
const MAX_CALLS_IN_FLIGHT = 2;
/** Once items have had to queue, a call joins those in flight only this long after the last, so that each is full. */
const CROWDED_GAP_MS = 20;
const MAX_ITEMS_PER_CALL = 128;
/** A longer queue is a flood that the object cannot keep up with. */
const MAX_QUEUED_CALLS = 32;
const MAX_LANES = 10_000;

interface Waiter<Item, Answer> {
  item: Item;
  answer: PromiseWithResolvers<Answer>;
  isOverdue: boolean;
}

/** One call's worth of waiters. The first is its leader, from whose request the call is made. */
interface Batch<Item, Answer> {
  waiters: Waiter<Item, Answer>[];
  /** Only if it had to queue. */
  turn?: PromiseWithResolvers<void>;
  timeoutMs: number;
  sentAtMs: number;
}

interface Lane<Item, Answer> {
  key: string;
  sent: Batch<Item, Answer>[];
  queued: Batch<Item, Answer>[];
  isCrowded: boolean;
}

/**
 * Lets concurrent requests for one key share calls to its object.
 *
 * Three things about the runtime shape this. A call dies with the request that made it, so a leader holds its
 * request open with `waitUntil`. A request that only awaits another's promise is killed as hung, so every waiter has
 * its own timer. And a promise that another request resolves must come from `Promise.withResolvers`: with
 * `new Promise`, optimised code resumes in the wrong request's context.
 */
export class SharedCalls<Item, Answer> {
  readonly #lanes = new BoundedMap<string, Lane<Item, Answer>>(MAX_LANES);
  readonly #call: (key: string, items: Item[]) => Promise<Answer[]>;

  constructor(call: (key: string, items: Item[]) => Promise<Answer[]>) {
    this.#call = call;
  }

  /** Rejects with the call's error, or when there is no answer within `timeoutMs`. */
  send(key: string, item: Item, timeoutMs: number): Promise<Answer> {
    const lane = this.#lanes.get(key);
    return lane ? this.#sendInLane(lane, item, timeoutMs) : this.#sendAlone(key, item, timeoutMs);
  }

  /** The usual case. Nobody waits for this call, so it may die with its request. */
  #sendAlone(key: string, item: Item, timeoutMs: number): Promise<Answer> {
    const lane = { key, sent: [], queued: [], isCrowded: false };
    this.#lanes.set(key, lane);
    const { promise, resolve, reject } = Promise.withResolvers<Answer>();
    const timer = setTimeout(() => reject(overdue(timeoutMs)), timeoutMs);
    const end = <Outcome>(settle: (outcome: Outcome) => void, outcome: Outcome) => {
      clearTimeout(timer);
      this.#closeIfQuiet(lane);
      settle(outcome);
    };
    this.#call(key, [item]).then(
      ([answer]) => end(resolve, answer as Answer),
      (error) => end(reject, error),
    );
    return promise;
  }

  async #sendInLane(lane: Lane<Item, Answer>, item: Item, timeoutMs: number): Promise<Answer> {
    const waiter = { item, answer: Promise.withResolvers<Answer>(), isOverdue: false };
    const led = this.#join(lane, waiter, timeoutMs);
    const timer = setTimeout(() => {
      waiter.isOverdue = true;
      waiter.answer.reject(overdue(timeoutMs));
      // Without its timer, a leader cannot go on waiting for the sake of the others.
      if (led && lane.queued.includes(led)) this.#start(lane, led);
    }, timeoutMs);
    try {
      return await waiter.answer.promise;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Puts the waiter in the last batch, or else returns a new one that it leads. */
  #join(
    lane: Lane<Item, Answer>,
    waiter: Waiter<Item, Answer>,
    timeoutMs: number,
  ): Batch<Item, Answer> | undefined {
    const last = lane.queued.at(-1);
    if (last && last.waiters.length < MAX_ITEMS_PER_CALL) {
      last.waiters.push(waiter);
      this.#advance(lane);
      return undefined;
    }
    if (last) this.#advance(lane);
    if (lane.queued.length >= MAX_QUEUED_CALLS) {
      throw Object.assign(new Error("too many checks are queued for one key"), { overloaded: true });
    }
    const batch: Batch<Item, Answer> = { waiters: [waiter], timeoutMs, sentAtMs: Date.now() };
    if (lane.queued.length === 0 && hasRoom(lane)) {
      lane.sent.push(batch);
    } else {
      batch.turn = Promise.withResolvers();
      lane.queued.push(batch);
      lane.isCrowded = true;
    }
    waitUntil(this.#lead(lane, batch));
    return batch;
  }

  #advance(lane: Lane<Item, Answer>): void {
    const [next] = lane.queued;
    if (next && hasRoom(lane)) this.#start(lane, next);
  }

  #start(lane: Lane<Item, Answer>, batch: Batch<Item, Answer>): void {
    lane.queued = lane.queued.filter((other) => other !== batch);
    lane.sent.push(batch);
    batch.sentAtMs = Date.now();
    batch.turn?.resolve();
  }

  /** Runs in the leader's own request. */
  async #lead(lane: Lane<Item, Answer>, batch: Batch<Item, Answer>): Promise<void> {
    if (batch.turn) await batch.turn.promise;
    const waiters = batch.waiters.filter(({ isOverdue }) => !isOverdue);
    try {
      const items = waiters.map(({ item }) => item);
      const answers = items.length > 0 ? await this.#call(lane.key, items) : [];
      for (const [index, answer] of answers.entries()) waiters[index]?.answer.resolve(answer);
    } catch (error) {
      for (const { answer } of waiters) answer.reject(error);
    }
    lane.sent = lane.sent.filter((other) => other !== batch);
    this.#advance(lane);
    // A crowd that has just been answered is likely to be back at once.
    if (waiters.length <= 1) this.#closeIfQuiet(lane);
  }

  #closeIfQuiet(lane: Lane<Item, Answer>): void {
    const isQuiet = lane.sent.length + lane.queued.length === 0;
    if (isQuiet && this.#lanes.get(lane.key) === lane) this.#lanes.delete(lane.key);
  }
}

const overdue = (timeoutMs: number) => new Error(`no answer within ${timeoutMs} ms`);

/** A call stops counting at its deadline, by the clock, in case the request that made it has died unheard. */
function hasRoom<Item, Answer>(lane: Lane<Item, Answer>): boolean {
  const nowMs = Date.now();
  lane.sent = lane.sent.filter(({ sentAtMs, timeoutMs }) => nowMs < sentAtMs + timeoutMs);
  const newest = lane.sent.at(-1);
  if (!newest) return true;
  if (lane.sent.length >= MAX_CALLS_IN_FLIGHT) return false;
  return !lane.isCrowded || lane.queued.length > 1 || nowMs - newest.sentAtMs >= CROWDED_GAP_MS;
}

export function withSharedCalls(backend: BatchBackend, _host: Host): Backend {
  const calls = new SharedCalls<Command, Reply | Failure>(backend.sendAll);
  const fail = (error: unknown) => Promise.reject(error instanceof NoAnswer ? error : new NoAnswer(error));
  return { send: (key, command) => calls.send(key, command, backend.timeoutMs).then(unwrap, fail) };
}
