import { type Config, parseConfig } from "../../config/config.ts";
import { counted } from "../../wording.ts";
import type { Logs } from "../logs/read-logs.ts";
import { LOG_THE_VISITOR, Middlemen } from "../replay/middlemen.ts";
import { Replayer } from "../replay/replayer.ts";
import { Effect } from "./effects.ts";
import { forEachHit } from "./hits.ts";
import { type RouteLimit, routeLimitsOf, siteLimitOf } from "./limits.ts";
import { type Proposal, proposalsOf } from "./proposal.ts";
import { CROWD_AGENTS, Survey, Suspects, type Visitor } from "./survey.ts";

/** What `weir suggest --json` prints. */
export type Suggestion = Awaited<ReturnType<typeof suggest>>;

/** `read` is called three times. The project's settings say who a client is, and its rules play no part. */
export async function suggest(read: (doing: string) => Logs, project: Config) {
  const { settings } = project;
  const suspects = new Suspects();
  const middlemen = new Middlemen(settings);
  const { reading, batches } = read("1 of 3, finding busy paths");
  await forEachHit(batches, settings, (hit) => {
    suspects.count(hit);
    middlemen.count(hit.client);
  });

  const survey = new Survey(suspects.routes);
  await forEachHit(read("2 of 3, measuring visitors").batches, settings, (hit) => survey.count(hit));
  if (survey.visitors.size === 0) throw new Error("The log holds no requests that a rule would count.");
  const { hammered, popular } = routeLimitsOf(survey);
  const ordinary = [...survey.visitors]
    .filter(([address]) => !hammered.some(({ hammerers }) => hammerers.has(address)))
    .map(([, visitor]) => visitor);
  const proposals = proposalsOf(siteLimitOf(ordinary), hammered, project);

  // A reader may keep only some of the proposals. In shadow, none hides a request from another.
  const inShadow = proposals.map((one) => ({ ...one, policy: { ...one.policy, shadow: true } }));
  const tried = proposals.map((proposal) => ({ proposal, effect: new Effect(proposal.name) }));
  const replayer = new Replayer({ rules: parseConfig(varsOf(inShadow)).rules, settings }, (outcome) => {
    for (const { effect } of tried) effect.count(outcome);
  });
  await replayer.replay(read("3 of 3, trying the limits").batches);

  const knownMiddlemen = middlemen.warnings();
  return {
    lines: reading.lines,
    skipped: reading.skipped,
    addresses: survey.visitors.size,
    vars: varsOf(proposals),
    proposals: tried.map(({ proposal, effect }) => ({ ...proposal, ...effect.report() })),
    warnings: [
      ...(knownMiddlemen.length > 0 ? knownMiddlemen : aboutCrowds(ordinary)),
      ...popular.map(aboutPopular),
      ...(project.rules.length > 0 ? [BESIDE_OTHER_RULES] : []),
    ],
  };
}

const BESIDE_OTHER_RULES =
  "These were tried without the project's own rules. A request must pass every rule, so remove any that these replace.";

const varsOf = (proposals: Proposal[]) => ({
  POLICIES: Object.fromEntries(proposals.map(({ name, policy }) => [name, policy])),
  RULES: proposals.map(({ rule }) => rule),
});

/** A CDN whose ranges are not known gives itself away by speaking for many browsers from each address. */
function aboutCrowds(visitors: Visitor[]): string[] {
  const requestsOf = (some: Visitor[]) => some.reduce((sum, { requests }) => sum + requests, 0);
  const crowds = visitors.filter(({ agents }) => agents.length >= CROWD_AGENTS);
  if (requestsOf(crowds) <= requestsOf(visitors) / 2) return [];
  return [`Most requests come from addresses with many user agents each, as a CDN's do. ${LOG_THE_VISITOR}`];
}

function aboutPopular({ route, hammerers }: RouteLimit): string {
  const addresses = counted(hammerers.size, "address", "addresses");
  return `${route} gets no rule: ${addresses} ask for it very often, which may be how the site works. If it is an attack, limit it by hand.`;
}
