import type { OriginOptions } from "./origin.ts";
import type { Client, Stage } from "./stage.ts";

/** A load is a rate, as a multiple of the pages that the origin can serve when it is not slowed. */
export interface Storm {
  title: string;
  /** The load of honest newcomers' arrivals. Each who gets in reads four pages. */
  newcomerLoad?: number;
  /** The load of the regulars' pages, if it is not the usual fifth. There is always one regular, unless this is 0. */
  regularLoad?: number;
  /** How many times as long pages take during the storm. */
  slowdown?: number;
  /** How the origin must differ from the usual one. */
  origin?: Partial<OriginOptions>;
  /** Sets going whoever else takes part. It is called at the start of the run, before the calm. */
  cast?(stage: Stage): void;
}

const BROKEN_CLIENTS = 6;
const BROKEN_CLIENT_LOAD = 0.5;
const CRAWLER_LOAD = 3;
/** One newcomer a second, before the default origin. */
const TRICKLE_LOAD = 1 / 40;

export const STORMS = {
  surge: { title: "a surge of newcomers", newcomerLoad: 0.75 },
  broken: {
    title: "six broken clients, with cookies",
    cast(stage) {
      for (let count = 0; count < BROKEN_CLIENTS; count++) {
        const client = stage.newClient();
        // Each has read a page in the calm, and so begins the storm as somebody who is in.
        const { fromMs, untilMs } = stage.timetable.calm;
        const visitAtMs = fromMs + ((untilMs - fromMs) * (count + 1)) / (BROKEN_CLIENTS + 1);
        void stage.until(visitAtMs).then(() => stage.ask(client));
        stage.arrivals(BROKEN_CLIENT_LOAD, () => stage.ask(client));
      }
    },
  },
  crawler: {
    title: "a crawler, from a new address each time",
    newcomerLoad: TRICKLE_LOAD,
    cast: (stage) => stage.arrivals(CRAWLER_LOAD, () => stage.ask(stage.newClient())),
  },
  "shared-cookie": {
    title: "the same crawler, sharing one honest cookie",
    newcomerLoad: TRICKLE_LOAD,
    cast(stage) {
      const lender = stage.newClient();
      void keepCookieFresh(stage, lender);
      stage.arrivals(CRAWLER_LOAD, () => stage.ask(stage.newClient(lender.cookie)));
    },
  },
  slowdown: { title: "pages take three times as long", newcomerLoad: 1 / 8, slowdown: 3 },
} satisfies Record<string, Storm>;

/** This origin is slow but not full, so turning anybody away does no good. */
export const SLOW_NOT_FULL: Storm = {
  title: "an origin with no queue is ten times slower",
  newcomerLoad: 1 / 8,
  slowdown: 10,
  origin: { discipline: "unqueued" },
};

async function keepCookieFresh(stage: Stage, client: Client): Promise<void> {
  const { clock, staging, timetable } = stage;
  while (clock.now() < timetable.storm.untilMs) {
    await stage.ask(client);
    await stage.until(clock.now() + staging.readingMs);
  }
}
