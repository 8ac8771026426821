import { setTimeout as sleep } from "node:timers/promises";
import type { Change } from "../contenders.ts";
import { median } from "../figures.ts";
import type { Result } from "../targets.ts";
import { ROUND_TRIP_MS } from "./delays.ts";
import type { Answer, Counts } from "./deployment.ts";
import { browse, visits } from "./visits.ts";
import { type Ask, atMost, exactly, percentWaited } from "./workload.ts";

/** Something that happens to a site under the shipped file. Each scene has Workers and objects of its own. */
export interface Scene {
  title: string;
  /** These have each served one request before the scene, and so have heard from the monitor. */
  isolates: number;
  /** These have served none, and are numbered after the others. */
  newIsolates?: number;
  /** The time from those first requests to the scene. */
  silenceMs: number;
  /** A rate at which the brake is pulled, before any request. */
  brake?: string;
  change?: Change;
  drive(ask: Ask): Promise<unknown>;
  results(answers: Answer[], counts: Counts): Omit<Result, "work">[];
}

/** By then a request has had all its effects but for alarms, and the objects have been evicted. */
export const AFTERMATH_MS = 12_000;
/** By then an isolate is as out of date as it can be, and the alarms of earlier requests have rung. */
export const LONG_SILENCE_MS = 70_000;
const NEW_ISOLATES = 3;
const PAUSE_MS = 5000;
const ONE_VISIT = [
  { pauseMs: 0, parts: 20 },
  { pauseMs: PAUSE_MS, parts: 5 },
  { pauseMs: PAUSE_MS, parts: 5 },
];

const waited = (answers: Answer[], target: Result["target"]) => ({
  figure: "% that waited",
  value: percentWaited(answers),
  target,
});

const medianAddedMs = (answers: Answer[]) => Math.round(median(answers.map(({ heldMs }) => heldMs)));

const billOf = ({ calls, rows }: Counts, mostCalls: number, mostRows: number) => [
  { figure: "calls", value: calls, target: atMost(mostCalls) },
  { figure: "rows", value: rows, target: atMost(mostRows) },
];

/** Making an object holds up all of local workerd, so the scenes of many visitors begin a little apart. */
const BUSY_SCENES: Omit<Scene, "isolates" | "silenceMs" | "drive">[] = [
  { title: "visits", results: (answers) => [waited(answers, atMost(1))] },
  ...["200/second", "2000/second"].map((brake) => ({
    title: `visits, with the brake at ${brake}`,
    brake,
    results: (answers: Answer[]) => [waited(answers, atMost(5))],
  })),
  {
    title: "visits, with a plain `global` rule added",
    change: ({ POLICIES, RULES }) => ({
      POLICIES: { ...POLICIES, site: { limit: 60_000, period: "1m" } },
      RULES: [...RULES, { key: "global", policy: "site" }],
    }),
    results: (answers) => [
      { figure: `added ms, median; a round trip is ${ROUND_TRIP_MS}`, value: medianAddedMs(answers) },
    ],
  },
  {
    title: "control: visits, with no local grants",
    change: ({ POLICIES }) => ({ POLICIES: { ...POLICIES, visitors: { limit: 600, period: "1m" } } }),
    results: (answers) => [waited(answers, exactly(100))],
  },
];

export const SCENES: Scene[] = [
  ...BUSY_SCENES.map((scene, index) => ({
    ...scene,
    isolates: visits.isolates,
    silenceMs: PAUSE_MS + index * 1250,
    drive: visits.drive,
  })),
  {
    title: "a lone request",
    isolates: 1,
    silenceMs: LONG_SILENCE_MS,
    drive: (ask) => ask(0, 0),
    results: (_, counts) => billOf(counts, 2, 1),
  },
  {
    title: "one visit of 33 requests on three pages",
    isolates: 1,
    silenceMs: LONG_SILENCE_MS + 1000,
    drive: (ask) => browse(ask, 0, [ONE_VISIT]),
    results: (answers, counts) => [...billOf(counts, 8, 4), waited(answers, atMost(1))],
  },
  {
    title: "a new isolate's first request",
    isolates: 1,
    newIsolates: NEW_ISOLATES,
    silenceMs: LONG_SILENCE_MS + 2000,
    async drive(ask) {
      for (let isolate = 1; isolate <= NEW_ISOLATES; isolate++) {
        if (isolate > 1) await sleep(AFTERMATH_MS);
        await ask(isolate, isolate);
      }
    },
    results: (answers, { calls, rows }) => [
      { figure: "ms that it waits for the monitor", value: medianAddedMs(answers) },
      { figure: "calls", value: calls / answers.length },
      { figure: "rows", value: rows / answers.length },
    ],
  },
];
