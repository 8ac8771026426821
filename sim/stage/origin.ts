import Heap from "tinyqueue";
import type { Clock } from "../../src/clock.ts";
import type { Random } from "../random.ts";

/** What a path costs: some time of a worker's, or a wait that needs no worker. A wait of `Infinity` is a hang. */
export type Cost = { workMs: number } | { waitMs: number; status: number };

export interface OriginOptions {
  workers: number;
  /** A page takes a worker from half to one and a half times this long. */
  pageMs: number;
  /** How many pages it accepts beyond one for each worker. It answers any more with 503 at once. */
  backlog: number;
  /**
   * With "fifo", pages wait their turn for a worker. With "shared", all are under way at once and share the workers
   * as threads share cores. With "unqueued", a page takes no longer however many there are.
   */
  discipline: "fifo" | "shared" | "unqueued";
  /** Gives certain paths a cost of their own. */
  costOf?: (path: string) => Cost | undefined;
}

export const DEFAULT_ORIGIN: OriginOptions = { workers: 4, pageMs: 100, backlog: 511, discipline: "fifo" };

export const capacityOf = ({ workers, pageMs }: OriginOptions) => (workers * 1000) / pageMs;

interface Page {
  workMs: number;
  /** The origin's progress when the page arrived. */
  arrivedAt: number;
  answer(status: number): void;
}

/** A site that can bear only so much. It finishes a page even if its client has left, and files cost it nothing. */
export class ModelOrigin {
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #options: OriginOptions;
  readonly #queue: Page[] = [];
  readonly #underWay = new Heap<{ page: Page; doneAt: number }>([], (a, b) => a.doneAt - b.doneAt);
  /** All pages under way advance at one speed, so one number tracks them: the work done on a page that never ends. */
  #progress = 0;
  #progressAtMs: number;
  #slowdown = 1;
  #cancelTimer = () => {};

  constructor(clock: Clock, random: Random, options: OriginOptions = DEFAULT_ORIGIN) {
    this.#clock = clock;
    this.#random = random;
    this.#options = options;
    this.#progressAtMs = clock.now();
  }

  /** The pages that it has accepted and not finished. */
  get pages(): number {
    return this.#underWay.length + this.#queue.length;
  }

  /** From now on, work takes this many times as long as usual. */
  slowDown(factor: number): void {
    this.#advance();
    this.#slowdown = factor;
    this.#setTimer();
  }

  /** Resolves to the answer's status. */
  serve(path: string): Promise<number> {
    const cost = this.#options.costOf?.(path);
    if (!cost && path.startsWith("/static/")) return Promise.resolve(200);
    return new Promise((answer) => {
      if (!cost) this.#accept(this.#options.pageMs * (0.5 + this.#random.next()), answer);
      else if ("workMs" in cost) this.#accept(cost.workMs, answer);
      else if (cost.waitMs < Infinity) this.#clock.after(cost.waitMs, () => answer(cost.status));
    });
  }

  #accept(workMs: number, answer: Page["answer"]): void {
    const { workers, backlog, discipline } = this.#options;
    this.#advance();
    const page = { workMs, arrivedAt: this.#progress, answer };
    if (discipline !== "unqueued" && this.pages >= workers + backlog) answer(503);
    else if (discipline === "fifo" && this.pages >= workers) this.#queue.push(page);
    else this.#start(page, this.#progress);
    this.#setTimer();
  }

  #start(page: Page, startsAt: number): void {
    this.#underWay.push({ page, doneAt: startsAt + page.workMs });
  }

  #advance(): void {
    const nowMs = this.#clock.now();
    this.#progress += (nowMs - this.#progressAtMs) * this.#speed;
    this.#progressAtMs = nowMs;
    for (
      let next = this.#underWay.peek();
      next && next.doneAt <= this.#progress;
      next = this.#underWay.peek()
    ) {
      this.#underWay.pop();
      next.page.answer(200);
      // The worker moves on from when it was due to finish, so that a late timer costs no capacity.
      const queued = this.#queue.shift();
      if (queued) this.#start(queued, Math.max(next.doneAt, queued.arrivedAt));
    }
  }

  #setTimer(): void {
    this.#cancelTimer();
    const next = this.#underWay.peek();
    if (!next) return;
    this.#cancelTimer = this.#clock.after((next.doneAt - this.#progress) / this.#speed, () => {
      this.#advance();
      this.#setTimer();
    });
  }

  get #speed(): number {
    const { workers, discipline } = this.#options;
    const share = discipline === "shared" ? Math.min(1, workers / this.#underWay.length) : 1;
    return share / this.#slowdown;
  }
}
