import type { Tally } from "./score.ts";
import type { Client, Stage } from "./stage.ts";
import { isWithin } from "./timetable.ts";

const LATER_PAGES = 3;

/** A person with a browser, who keeps cookies, fetches a page's files and obeys `Retry-After`. */
export class Visitor {
  readonly #stage: Stage;
  readonly #client: Client;
  readonly #stormGoodMs: number;
  #retryAtMs = 0;

  /** `stormGoodMs` is the time within which a page must arrive during the storm. */
  constructor(stage: Stage, stormGoodMs: number) {
    this.#stage = stage;
    this.#client = stage.newClient();
    this.#stormGoodMs = stormGoodMs;
  }

  /** Reads at a steady pace for the whole run. */
  beRegular(): Promise<void> {
    const { random, staging, timetable, scoreboard } = this.#stage;
    const firstMs = timetable.run.fromMs + random.next() * staging.readingMs;
    const turns = Math.ceil((timetable.run.untilMs - firstMs) / staging.readingMs);
    return this.#readOn(firstMs, turns, scoreboard.regulars);
  }

  /** Tries until they are in or the storm is over, and once in reads a few more pages. */
  async beNewcomer(): Promise<void> {
    const { clock, staging, timetable, scoreboard } = this.#stage;
    const arrivedAtMs = clock.now();
    const hasTimeToGetIn = arrivedAtMs + staging.promptMs <= timetable.storm.untilMs;
    if (hasTimeToGetIn) scoreboard.promptNewcomers.wanted.add(arrivedAtMs);
    while (!(await this.tryFirstPage())) {
      if (this.#retryAtMs <= clock.now()) this.#retryAtMs = clock.now() + staging.readingMs;
      if (this.#retryAtMs >= timetable.storm.untilMs) return;
      await this.#stage.until(this.#retryAtMs);
    }
    const isPrompt = clock.now() - arrivedAtMs <= staging.promptMs;
    if (hasTimeToGetIn && isPrompt) scoreboard.promptNewcomers.good.add(arrivedAtMs);
    await this.#readOn(clock.now() + staging.readingMs, LATER_PAGES, scoreboard.laterPages);
  }

  /** Asks once, and tells whether the page came. */
  tryFirstPage(): Promise<boolean> {
    const { clock, scoreboard } = this.#stage;
    scoreboard.firstPages.wanted.add(clock.now());
    return this.#read(clock.now(), scoreboard.firstPages);
  }

  /**
   * A page is timed from when its turn was due, and a turn that passes while the visitor waits is lost. Otherwise a
   * site could improve its score by stalling its visitors or sending them away for long.
   */
  async #readOn(firstMs: number, turns: number, tally: Tally): Promise<void> {
    const { clock, staging } = this.#stage;
    const dueTimesMs = Array.from({ length: turns }, (_, turn) => firstMs + turn * staging.readingMs);
    for (const dueMs of dueTimesMs) tally.wanted.add(dueMs);
    for (const dueMs of dueTimesMs) {
      const readyAtMs = Math.max(dueMs, this.#retryAtMs, clock.now());
      if (readyAtMs >= dueMs + staging.readingMs) continue;
      await this.#stage.until(readyAtMs);
      await this.#read(dueMs, tally);
    }
  }

  async #read(dueMs: number, tally: Tally): Promise<boolean> {
    const { clock, staging, timetable } = this.#stage;
    if (!(await this.#fetch())) return false;
    const goodMs = isWithin(timetable.storm, dueMs) ? this.#stormGoodMs : staging.goodMs;
    const isInTime = clock.now() - dueMs <= goodMs;
    const files = await Promise.all(staging.filePaths.map((path) => this.#fetch({ path, isPage: false })));
    if (isInTime && files.every(Boolean)) tally.good.add(dueMs);
    return true;
  }

  async #fetch(file?: { path: string; isPage: false }): Promise<boolean> {
    const { status, retryAfterSeconds } = await this.#stage.ask(this.#client, file);
    if (retryAfterSeconds) this.#retryAtMs = this.#stage.clock.now() + retryAfterSeconds * 1000;
    return status === 200;
  }
}
