import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../../sim/random.ts";
import { LABELS, TERM_MS } from "./contenders.ts";
import { type Ask, afterOpening, atMost, percentWaited, type Workload } from "./workload.ts";

type Range = readonly [min: number, max: number];

const SEED = 1;
export const VISITORS = 40;
export const ARRIVALS_MS = 15_000;
const PAGES: Range = [2, 5];
const FIRST_PARTS: Range = [10, 30];
/** By then the browser has the site's styles and scripts. */
const LATER_PARTS: Range = [3, 15];
const PAUSE_SECONDS: Range = [2, 30];
/** The browser reads a page before it knows the parts. */
const PARSING_MS = 50;
/** More than any page has requests. */
const SCATTERED_ISOLATES = 32;

interface Page {
  /** The time before it, which for the first page is from the start of the run. */
  pauseMs: number;
  parts: number;
}

function drawVisit(random: Random): Page[] {
  const [shortest, longest] = PAUSE_SECONDS;
  const first = { pauseMs: random.integer(0, ARRIVALS_MS), parts: random.integer(...FIRST_PARTS) };
  const later = Array.from({ length: random.integer(...PAGES) - 1 }, () => ({
    pauseMs: 1000 * shortest * (longest / shortest) ** random.next(),
    parts: random.integer(...LATER_PARTS),
  }));
  return [first, ...later];
}

const random = new Random(SEED);
const VISITS = Array.from({ length: VISITORS }, () => drawVisit(random));

/** `step` is how far along the ring of isolates a visitor moves with each request. */
export function browse(ask: Ask, step: number, visits = VISITS): Promise<unknown> {
  return Promise.all(
    visits.map(async (pages, visitor) => {
      let requests = 0;
      for (const [index, { pauseMs, parts }] of pages.entries()) {
        const request = (part: number) => ask(visitor, visitor + step * requests++, index === 0, part);
        await sleep(pauseMs);
        await request(0);
        await sleep(PARSING_MS);
        await Promise.all(Array.from({ length: parts }, (_, part) => request(part + 1)));
      }
    }),
  );
}

const inWords = ([min, max]: Range) => `${min} to ${max}`;
const pausesMs = VISITS.flatMap((pages) => pages.slice(1).map(({ pauseMs }) => pauseMs));

export const visits: Workload = {
  name: "visits",
  title: "visits",
  method:
    `${VISITORS} visitors, drawn from seed ${SEED}, each have a key and stay on one isolate. Each reads ` +
    `${inWords(PAGES)} pages, and ${PARSING_MS} ms after a page's answer asks for all its parts at once: ` +
    `${inWords(FIRST_PARTS)} for the first page, and ${inWords(LATER_PARTS)} for a later one. Pauses are ` +
    `${inWords(PAUSE_SECONDS)} s, evenly spread on a logarithmic scale, and ` +
    `${pausesMs.filter((pauseMs) => pauseMs > TERM_MS).length} of the ${pausesMs.length} are longer than the term.`,
  allowance: { limit: 600, periodMs: 60_000, burst: 300 },
  isolates: 8,
  staggerMs: 250,
  drive: (ask) => browse(ask, 0),
  results: ({ lease, both }) => [
    {
      figure: `${LABELS.lease}: % that waited, after a visitor's first page`,
      value: percentWaited(afterOpening(lease)),
      target: atMost(10),
    },
    { figure: `${LABELS.both}: % that waited`, value: percentWaited(both.answers), target: atMost(2) },
    { figure: `${LABELS.both}: calls per request`, value: both.perRequest.calls, target: atMost(0.15) },
  ],
};

export const scatteredVisits: Workload = {
  ...visits,
  name: "scattered",
  title: "scattered visits",
  method:
    "The same visits, but each request goes to the next isolate, so no two of a page meet the same one.",
  isolates: SCATTERED_ISOLATES,
  staggerMs: 350,
  drive: (ask) => browse(ask, 1),
  results: () => [],
};
