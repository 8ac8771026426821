import type { Cost } from "../stage/origin.ts";
import type { Stage } from "../stage/stage.ts";
import type { Storm } from "../stage/storms.ts";
import { pollCostOf, polls } from "./mishaps.ts";
import type { Variant } from "./run.ts";

/** A day on which the origin has room, so that nobody may be turned away. */
export type CalmDay = [storm: Storm, variant?: Variant];

const HANG: Cost = { waitMs: Infinity, status: 200 };
const failing = (status: number): Cost => ({ waitMs: 5, status });
const NEWCOMERS = { newcomerLoad: 0.05 };

/** Strangers ask for one kind of path, at this load, and each such request costs the origin this much. */
function withPath(
  title: string,
  start: string,
  load: number,
  costOf: (number: number) => Cost | undefined,
  isPage = true,
): CalmDay {
  const cast = (stage: Stage) =>
    stage.arrivals(load, () =>
      stage.ask(stage.newClient(), { path: `${start}/${stage.random.integer(0, 999)}`, isPage }),
    );
  const origin = {
    costOf: (path: string) => (path.startsWith(start) ? costOf(Number(path.split("/").at(-1))) : undefined),
  };
  return [{ title, ...NEWCOMERS, cast, origin }];
}

const longPolls: CalmDay = [
  { title: "long polls", ...NEWCOMERS, cast: polls(200, 0), origin: { costOf: pollCostOf } },
];

function oneClient(title: string, cost: Cost): CalmDay {
  function cast(stage: Stage) {
    const client = stage.newClient();
    const word = () => stage.random.next().toString(36).replace(/[\d.]/g, "");
    stage.arrivals(1, () => stage.ask(client, { path: `/${word()}/bad` }));
  }
  return [
    { title, ...NEWCOMERS, cast, origin: { costOf: (path) => (path.endsWith("/bad") ? cost : undefined) } },
  ];
}

const quiet = ([storm]: CalmDay): CalmDay => [
  { ...storm, title: `${storm.title}, on a quiet site` },
  { staging: { capacityPerSecond: 2, readingMs: 10_000, stormMs: 300_000 } },
];

const exports = withPath("slow exports", "/export", 0.25, (number) => ({
  waitMs: 2000 + 18 * number,
  status: 200,
}));
const hangs = withPath("one path hangs", "/search", 1, () => HANG);
const fails = withPath("one path fails", "/search", 1, () => failing(502));

export const CALM_DAYS: CalmDay[] = [
  [{ title: "nothing happens", ...NEWCOMERS }],
  quiet([{ title: "nothing happens", ...NEWCOMERS }]),
  [{ title: "a surge to 70% of the capacity", newcomerLoad: 0.125 }],
  [{ title: "a surge to 70%, on a shared processor", newcomerLoad: 0.125, origin: { discipline: "shared" } }],
  [
    { title: "a hundredfold surge that the origin can bear", newcomerLoad: 5, origin: { workers: 200 } },
    { staging: { capacityPerSecond: 40, stormMs: 15_000 } },
  ],
  [
    { title: "pages of 3 s, from the first request", ...NEWCOMERS, origin: { workers: 100, pageMs: 3000 } },
    { staging: { calmMs: 0, stormMs: 40_000 } },
  ],
  [
    {
      title: "pages of 5 ms to 1.5 s, from the first request",
      ...NEWCOMERS,
      origin: { workers: 100, pageMs: 1000, costOf: (path) => (path === "/" ? { workMs: 5 } : undefined) },
    },
    { staging: { capacityPerSecond: 40, calmMs: 0, stormMs: 40_000 } },
  ],
  longPolls,
  quiet(longPolls),
  exports,
  quiet(exports),
  hangs,
  quiet(hangs),
  [
    { ...withPath("", "/search", 0.02, () => HANG)[0], title: "one path hangs, under maxInFlight" },
    { settings: { overload: { maxInFlight: 8 } } },
  ],
  fails,
  quiet(fails),
  withPath("one path of an API hangs", "/api/v1/search", 1, () => HANG, false),
  withPath("one path fails now and then", "/search", 0.4, (number) =>
    number < 400 ? failing(503) : undefined,
  ),
  withPath("one path among the articles hangs", "/articles/search", 1, () => HANG),
  oneClient("one client keeps asking for paths that hang", HANG),
  oneClient("one client keeps asking for paths that fail", failing(503)),
  ...(["error", "silence"] as const).map(
    (outage): CalmDay => [
      { title: `the monitor fails, with ${outage}`, ...NEWCOMERS },
      { befall: (site, time) => time.after(20_000, () => Object.assign(site, { monitorOutage: outage })) },
    ],
  ),
];
