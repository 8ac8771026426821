import { type Config, parseConfig } from "../../config/config.ts";
import { counted } from "../../wording.ts";
import type { Logs } from "../logs/read-logs.ts";
import { LOG_THE_VISITOR } from "../replay/middlemen.ts";
import { Replayer } from "../replay/replayer.ts";
import { Effect } from "./effects.ts";
import { type EndpointLimit, endpointLimitOf, siteLimitOf } from "./limits.ts";
import { type Proposal, proposalsOf } from "./proposal.ts";
import { CROWD_AGENTS, survey, type Traffic } from "./survey.ts";

const MAX_ENDPOINT_LIMITS = 10;
const BESIDE_OTHER_RULES =
  "These were tried without the project's own rules. A request must pass every rule, so remove any that these replace.";

/** What `weir suggest --json` prints. */
export type Suggestion = Awaited<ReturnType<typeof suggest>>;

/** `read` is called three times. The project's settings say who a visitor is, and its rules play no part. */
export async function suggest(read: (doing: string) => Logs, project: Config) {
  const { settings } = project;
  const { reading, visitors, endpoints, middlemen } = await survey(read, settings);
  if (visitors.size === 0) throw new Error("The log holds no requests that a rule would count.");
  const few = Math.max(3, Math.min(20, visitors.size / 5), visitors.size / 100);
  const limits = Array.from(endpoints, endpointLimitOf).filter(({ hammerers }) => hammerers.size > 0);
  const hammered = limits.filter(({ hammerers }) => hammerers.size <= few).slice(0, MAX_ENDPOINT_LIMITS);
  const ordinary = [...visitors]
    .filter(([address]) => !hammered.some(({ hammerers }) => hammerers.has(address)))
    .map(([, traffic]) => traffic);
  const proposals = proposalsOf(siteLimitOf(ordinary), hammered, project);

  // A reader may keep only some of the proposals. In shadow, none hides a request from another.
  const inShadow = proposals.map((one) => ({ ...one, policy: { ...one.policy, shadow: true } }));
  const tried = proposals.map((proposal) => ({ proposal, effect: new Effect() }));
  const replayer = new Replayer({ rules: parseConfig(varsOf(inShadow)).rules, settings }, (outcome) => {
    for (const { policy, check } of outcome.route.outcome === "forward" ? outcome.route.limits : []) {
      const isRefused = Boolean(outcome.grants.byCheck.get(check)?.reason);
      tried.find(({ proposal }) => proposal.name === policy.name)?.effect.count(outcome, isRefused);
    }
  });
  await replayer.replay(read("3 of 3, trying the limits").batches);

  return {
    lines: reading.lines,
    skipped: reading.skipped,
    addresses: visitors.size,
    vars: varsOf(proposals),
    proposals: tried.map(({ proposal, effect }) => ({ ...proposal, ...effect.report() })),
    warnings: [
      ...(middlemen.length > 0 ? middlemen : aboutCrowds(ordinary)),
      ...limits.filter(({ hammerers }) => hammerers.size > few).map(aboutPopular),
      ...(project.rules.length > 0 ? [BESIDE_OTHER_RULES] : []),
    ],
  };
}

const varsOf = (proposals: Proposal[]) => ({
  POLICIES: Object.fromEntries(proposals.map(({ name, policy }) => [name, policy])),
  RULES: proposals.map(({ rule }) => rule),
});

/** A CDN whose ranges are not known gives itself away by speaking for many browsers from each address. */
function aboutCrowds(visitors: Traffic[]): string[] {
  const requestsOf = (some: Traffic[]) => some.reduce((sum, { requests }) => sum + requests, 0);
  const crowds = visitors.filter(({ agents }) => agents.length >= CROWD_AGENTS);
  if (requestsOf(crowds) <= requestsOf(visitors) / 2) return [];
  return [`Most requests come from addresses with many user agents each, as a CDN's do. ${LOG_THE_VISITOR}`];
}

const aboutPopular = ({ endpoint, hammerers }: EndpointLimit) =>
  `${endpoint} gets no rule: ${counted(hammerers.size, "address", "addresses")} ask for it very often, which may be how the site works. If it is an attack, limit it by hand.`;
