import type { Config } from "../../config/config.ts";
import { counted } from "../../wording.ts";
import { formatSpan } from "../format.ts";
import type { Logs } from "../logs/read-logs.ts";
import { LOG_THE_VISITOR } from "../replay/middlemen.ts";
import { effectsOf } from "./effects.ts";
import { type EndpointLimit, endpointLimitOf, siteLimitOf } from "./limits.ts";
import { proposalsOf, varsOf } from "./proposal.ts";
import { type Survey, survey } from "./survey.ts";

const MAX_ENDPOINT_LIMITS = 10;
/** A log with less than either of these may well have missed the site's busiest visitors. */
const ENOUGH = { spanMs: 3_600_000, requests: 1000 };
const BESIDE_OTHER_RULES =
  "These were tried without the project's own rules, and a request must pass every rule. They count right passwords too, so leave one out if the project guards that login already.";
/** A table of settings could not be added to a file that has them, so this is left to the reader. */
const NEEDS_OVERLOAD = 'A priority needs overload = true in SETTINGS, which "weir init" sets.';
const CROWDS = `Most requests come from addresses with many user agents each, as a CDN's do. ${LOG_THE_VISITOR}`;
const NO_READERS =
  "Many addresses ask for many pages, but the log has too few readers to tell whether that is a crawler. Add a log of a calm day.";

/** What `weir suggest --json` prints. */
export type Suggestion = Awaited<ReturnType<typeof suggest>>;

/** `read` is called three times. The project's settings say who a visitor is, and its rules play no part. */
export async function suggest(read: (doing: string) => Logs, project: Config) {
  const surveyed = await survey(read, project.settings);
  const { reading, people, endpoints, crawl, middlemen } = surveyed;
  const { addresses, readers, editors } = people;
  if (addresses.size === 0) throw new Error("The log holds no requests that a rule would count.");

  const few = Math.max(3, Math.min(20, addresses.size / 5), readers.size / 100);
  const hammered = [...endpoints]
    .map(([endpoint, peaks]) => endpointLimitOf(endpoint, peaks, editors))
    .filter(({ hammerers }) => hammerers.size > 0);
  const byFew = hammered.filter(({ hammerers }) => hammerers.size <= few);
  const limits = byFew.filter(({ isEditors }) => !isEditors).slice(0, MAX_ENDPOINT_LIMITS);
  const isOrdinary = (address: string) => !byFew.some(({ hammerers }) => hammerers.has(address));
  const drafts = proposalsOf(siteLimitOf(surveyed, isOrdinary), limits, crawl.kinds, project);

  const tried = await effectsOf(drafts, read("3 of 3, trying the proposals"), project, people);
  const proposals = tried.filter(({ refusedOfEditors }) => refusedOfEditors === 0);
  const areCrowds = people.areCrowds((address) => isOrdinary(address) && readers.has(address));
  return {
    lines: reading.lines,
    skipped: reading.skipped,
    addresses: addresses.size,
    editors: editors.size,
    vars: varsOf(proposals),
    proposals,
    warnings: [
      ...aboutLength(surveyed),
      ...(middlemen.length > 0 || !areCrowds ? middlemen : [CROWDS]),
      ...(crawl.kinds.length > 0 && !project.settings.overload ? [NEEDS_OVERLOAD] : []),
      ...(crawl.lacksReaders ? [NO_READERS] : []),
      ...hammered.filter((limit) => limit.isEditors || !byFew.includes(limit)).map(aboutUnlimited),
      ...tried
        .filter((proposal) => !proposals.includes(proposal))
        .map(({ purpose }) => `${purpose} That gets no rule, as the one that was tried refused an editor.`),
      ...(project.rules.length > 0 ? [BESIDE_OTHER_RULES] : []),
    ],
  };
}

function aboutLength({ spanMs, reading: { lines, skipped } }: Survey): string[] {
  const requests = lines - skipped;
  const lacks = [
    spanMs < ENOUGH.spanMs && `covers only ${formatSpan(Math.max(1000, spanMs))}`,
    requests < ENOUGH.requests && `has only ${counted(requests, "request")}`,
  ].filter(Boolean);
  if (lacks.length === 0) return [];
  return [
    `This log is too short to judge by: it ${lacks.join(" and ")}. These limits may refuse ordinary visitors, so try a whole day or more.`,
  ];
}

function aboutUnlimited({ label, hammerers, isEditors }: EndpointLimit): string {
  const start = `${label} gets no rule: ${counted(hammerers.size, "address asks", "addresses ask")} for it very often`;
  return isEditors
    ? `${start}, but the site's editors work through it, and a limit would refuse them too.`
    : `${start}, which may be how the site works. If it is an attack, limit it by hand.`;
}
