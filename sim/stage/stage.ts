import { type Clock, sleep } from "../../src/clock.ts";
import { Random } from "../random.ts";
import { Scoreboard } from "./score.ts";
import type { Staging } from "./staging.ts";
import { type Span, type Timetable, timetableOf } from "./timetable.ts";

export interface StageRequest {
  path: string;
  address: string;
  /** The `Cookie` header. */
  cookie: string | undefined;
  isPage: boolean;
  method?: string;
}

export interface StageAnswer {
  status: number;
  /** The `Set-Cookie` header. */
  setCookie?: string;
  retryAfterSeconds?: number;
}

/** Sends a request to whatever stands before the origin. It may hang, but must not reject. */
export type Send = (request: StageRequest) => Promise<StageAnswer>;

export interface Client {
  readonly address: string;
  cookie: string | undefined;
}

/** What every member of the cast needs: the time, chance, a way to the site, and the scoreboard. */
export class Stage {
  readonly clock: Clock;
  readonly random: Random;
  readonly staging: Staging;
  readonly timetable: Timetable;
  readonly scoreboard: Scoreboard;
  readonly #send: Send;
  /** Paths have a generator of their own, so that a seed gives the same arrivals however the site answers. */
  readonly #pathRandom: Random;
  #clients = 0;

  constructor(clock: Clock, random: Random, staging: Staging, send: Send) {
    this.clock = clock;
    this.random = random;
    this.staging = staging;
    this.timetable = timetableOf(staging, clock.now());
    this.scoreboard = new Scoreboard(this.timetable);
    this.#send = send;
    this.#pathRandom = new Random(random.integer(1, 2 ** 30));
  }

  /** A client at an address that has not been used. An odd multiplier scatters 16 million of them with no repeat. */
  newClient(cookie?: string): Client {
    const bits = Math.imul(++this.#clients, 0x9e3779b1);
    return { address: `10.${(bits >> 16) & 255}.${(bits >> 8) & 255}.${bits & 255}`, cookie };
  }

  /** Sends one request, by default for any page, and keeps the cookie that comes back. */
  async ask(client: Client, request: Partial<StageRequest> = {}): Promise<StageAnswer> {
    const { path = this.staging.pagePath(this.#pathRandom), isPage = true, method } = request;
    const sentAtMs = this.clock.now();
    const answer = await this.#send({ path, address: client.address, cookie: client.cookie, isPage, method });
    if (answer.setCookie) client.cookie = answer.setCookie.split(";", 1)[0];
    if (answer.status === 503 || answer.status === 429) this.scoreboard.turnedAway.add(sentAtMs);
    return answer;
  }

  /** Calls `arrive` at random instants of a span, at an average rate of `load` times the origin's capacity. */
  arrivals(load: number, arrive: () => unknown, { fromMs, untilMs }: Span = this.timetable.storm): void {
    const meanGapMs = 1000 / (load * this.staging.capacityPerSecond);
    const gapMs = () => -Math.log(1 - this.random.next()) * meanGapMs;
    let nextAtMs = fromMs + gapMs();
    const catchUp = () => {
      for (; nextAtMs < untilMs && nextAtMs <= this.clock.now(); nextAtMs += gapMs()) arrive();
      if (nextAtMs < untilMs) this.clock.after(nextAtMs - this.clock.now(), catchUp);
    };
    catchUp();
  }

  async until(atMs: number): Promise<void> {
    if (atMs > this.clock.now()) await sleep(this.clock, atMs - this.clock.now());
  }
}
