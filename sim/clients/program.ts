import { sleep } from "../../src/clock.ts";
import { WeirError } from "../../src/error.ts";
import type { EmbeddedLimiter } from "../../src/limiter/embedded.ts";
import { capacityOf } from "../model/meters.ts";
import { differenceOf } from "../model/model.ts";
import { Doubt, type Rate, type SentGrant } from "../model/terms.ts";
import { type Asked, Desk, type Terms, withBriefRates } from "../oracle/desk.ts";
import { Journal } from "../oracle/journal.ts";
import type { Random } from "../random.ts";
import type { Isolate, World } from "../world/world.ts";
import { ANCHORS, stateTerms } from "./catalogue.ts";

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
/** How long ids, provisional grants and leases last, and when an object is evicted. */
const LIFETIMES_MS = [10_000, 30_000, 2 * MINUTE_MS, 15 * MINUTE_MS, 15 * MINUTE_MS, 3 * DAY_MS, 35 * DAY_MS];

/** What the programs of one world have in common. */
export interface Stage {
  world: World;
  /** A policy is listed once for each chance that it has of being used. */
  policies: Terms[];
  configured: Terms[];
  keys: string[];
  /** Whether logs and queues are to grow until storage keeps them in pages. */
  hasLongLogs: boolean;
  /** There is one only for a lone program in a world with no delays, and only until the model meets a doubt. */
  desk: Desk | undefined;
}

/** A caller that does one thing at a time. It draws its requests, and aims its pauses at the times that matter. */
export class Program {
  readonly stage: Stage;
  readonly random: Random;
  /** The requests that were granted with an id, to be repeated, settled or released. */
  readonly named: (Asked & { id: string })[] = [];
  /** The grants that it may yet give back, each with its key. */
  readonly sentGrants: [string, SentGrant][] = [];
  isolate: Isolate;
  last: Asked | undefined;
  readonly #journal: Journal;
  readonly #shares: Record<"client" | "id" | "wait" | "plan" | "anchor" | "cost" | "sameAgain", number>;
  #momentsMs: number[] = [];

  constructor(stage: Stage) {
    const { random, history, time } = stage.world;
    const share = () => random.pick([0, 0.3, 0.9]);
    this.stage = stage;
    this.random = random;
    this.isolate = stage.world.anyIsolate();
    this.#journal = new Journal(history, time);
    const [id, wait] = stage.policies.some(({ leaseMs }) => leaseMs)
      ? [share() / 10, share() / 10]
      : [share(), share()];
    this.#shares = {
      id,
      wait,
      client: share(),
      plan: share(),
      anchor: share() / 2,
      cost: share(),
      sameAgain: share(),
    };
  }

  draw(): Asked {
    const { random, last, stage } = this;
    const sometimes = <Value>(share: number, value: Value) => (random.chance(share) ? value : undefined);
    const shares = this.#shares;
    const terms = random.pick(stage.policies);
    const capacity = terms.rate ? Math.max(1, capacityOf(terms.rate)) : 10;
    const costs = [0, 2, 3, random.upTo(capacity), random.upTo(capacity), capacity, capacity + 1];
    const cost = sometimes(shares.cost, random.pick(costs)) ?? 1;
    const id = sometimes(shares.id, `id-${random.upTo(60)}`);
    if (last && random.chance(shares.sameAgain))
      return { ...last, id, cost: random.chance(0.7) ? last.cost : cost };
    return {
      terms,
      cost,
      id,
      key: random.pick(stage.keys),
      client: sometimes(shares.client, random.pick(["a", "b"])),
      maxWaitMs: sometimes(shares.wait, random.pick([300, 2000, 20_000, 60 * MINUTE_MS])),
      plan: terms.plans && sometimes(shares.plan, random.pick(["free", "pro", "pro"])),
      anchor: sometimes(shares.anchor, random.pick(ANCHORS.slice(0, 2))),
    };
  }

  /** How a request names a policy. Names match in any letter case. */
  name(terms: Terms, mayShout = true) {
    const name = mayShout && this.random.chance(0.1) ? terms.policy.toUpperCase() : terms.policy;
    return terms.rate && !this.stage.configured.includes(terms) ? { name, ...stateTerms(terms) } : name;
  }

  /** The body of a check. */
  state({ terms, ...rest }: Asked, mayShout = true) {
    return { ...rest, policy: this.name(terms, mayShout) };
  }

  /** How long an override lasts. */
  drawDurationMs(): number {
    return this.random.upTo(this.random.pick([3000, 30_000, 30_000, 40 * DAY_MS]));
  }

  /** Calls the API, and holds the answer to the desk's. It returns nothing for an error. */
  async call<Answer extends object>(
    method: keyof EmbeddedLimiter,
    request: object,
    expect: (desk: Desk, heard: Partial<Answer>) => object,
    carryOut = () => this.isolate.limiter[method](request as never) as Promise<unknown>,
  ): Promise<Answer | undefined> {
    const { auditor } = this.isolate;
    const { recalls } = auditor;
    const heard = (await carryOut().catch((error) => {
      if (!(error instanceof WeirError)) throw error;
      return { error: { status: error.status, detail: error.message } };
    })) as Answer;
    this.#journal.note("any", `calls ${method}`, request);
    this.#journal.note("any", "  and hears", heard);
    this.#noteMoments(heard);
    // A refusal that is repeated spends nothing, and the auditor has judged it.
    if (auditor.recalls === recalls) this.judge(method, heard, (desk) => expect(desk, heard));
    return "error" in heard ? undefined : heard;
  }

  judge(method: string, heard: object, expect: (desk: Desk) => object): void {
    const { desk } = this.stage;
    try {
      if (!desk) return;
      const difference = differenceOf(
        withBriefRates(Desk.outcomeOf(() => expect(desk))),
        withBriefRates(heard),
      );
      this.#journal.count("answers of the API held to the model");
      if (difference) this.#journal.report("any", `in the API's answer to ${method}, ${difference}`);
    } catch (error) {
      if (!(error instanceof Doubt)) throw error;
      this.stage.desk = undefined;
    }
  }

  /** Sleeps until a moment that an answer named or that a lifetime ends at, give or take a millisecond. */
  async sleepUntilMoment(horizonMs: number): Promise<void> {
    const { time } = this.stage.world;
    const nowMs = time.now();
    this.#momentsMs = this.#momentsMs.filter((atMs) => atMs > nowMs).slice(-40);
    const near = this.#momentsMs.filter((atMs) => atMs <= nowMs + horizonMs);
    const atMs =
      this.random.pick(this.random.chance(0.6) ? near.slice(-4) : near) ??
      nowMs + this.random.upTo(horizonMs);
    await sleep(time, atMs - nowMs + this.random.pick([-1, 0, 0, 1]));
  }

  #noteMoments(answer: unknown): void {
    const nowMs = this.stage.world.time.now();
    for (const [field, value] of Object.entries(answer as object)) {
      if (typeof value === "object" && value && field !== "rate") this.#noteMoments(value);
      if (typeof value !== "number" || value <= 0) continue;
      if (field === "endsAtMs") this.#momentsMs.push(value);
      if (["retryAfterMs", "resetMs", "waitMs"].includes(field)) this.#momentsMs.push(nowMs + value);
      if (field === "periodMs" && this.random.chance(0.3))
        this.#momentsMs.push(nowMs + this.random.pick([value, ...LIFETIMES_MS]));
    }
  }
}

export const rateOf = ({ rate }: Terms): Rate =>
  rate ?? { algorithm: "sliding-window", scope: "overall", limit: 5, periodMs: 2000 };
