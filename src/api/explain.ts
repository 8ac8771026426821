import * as v from "valibot";
import type { Config } from "../config/config.ts";
import { asn, country } from "../config/network.ts";
import { expected, parse, readWith } from "../config/parse.ts";
import { method } from "../config/rule.ts";
import { fields, flag, text } from "../config/values.ts";
import { bodyTooLarge } from "../error.ts";
import { isOwnPath, OWN_PATH } from "../http/paths.ts";
import { Invalid, show } from "../invalid.ts";
import { described } from "../limiter/answers.ts";
import { parseAddress } from "../rules/address.ts";
import type { Limit } from "../rules/checks.ts";
import { type ControlsInForce, type Plan, planFor } from "../rules/plan.ts";
import type { RequestFacts } from "../rules/visit.ts";

const URL_OR_PATH = 'an http or https URL, or a path that starts with "/"';

function readUrl(input: string): string {
  const url = input.trim().startsWith("/") ? `https://example.com${input.trim()}` : input.trim();
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
    throw new Invalid(`expected ${URL_OR_PATH}, got ${show(input)}`);
  return url;
}

function readHeaders(input: Record<string, string>): Headers {
  // The schema has turned a list into an object, with its indexes as names.
  if ("0" in input) throw new Invalid("expected an object of names and values, got a list");
  const headers = new Headers();
  for (const [name, value] of Object.entries(input)) {
    try {
      headers.append(name.trim(), value);
    } catch {
      throw new Invalid("not a valid header", name);
    }
  }
  return headers;
}

function readAddress(input: string): string {
  if (!parseAddress(input.trim())) throw new Invalid(`expected an address, got ${show(input)}`);
  return input.trim();
}

export const explainRequest = fields({
  url: v.pipe(text(URL_OR_PATH), readWith(readUrl)),
  method: v.optional(method, "GET"),
  headers: v.optional(v.pipe(v.record(v.string(), text(), expected("an object")), readWith(readHeaders)), {}),
  body: v.optional(
    v.union([v.string(), v.record(v.string(), v.unknown())], expected("text, or an object to send as JSON")),
  ),
  ip: v.optional(v.pipe(text("an address"), readWith(readAddress))),
  country: v.optional(country),
  asn: v.optional(asn),
  verifiedBot: v.optional(flag),
});

const ruleIndex = described(v.number(), "The rule's place in RULES, from 0.");
const ruleName = v.optional(described(v.string(), "The rule's name."));
const limit = {
  policy: v.string(),
  key: v.string(),
  shards: v.optional(described(v.number(), "The request meets one of this many keys: KEY:0 and up.")),
};

export const explainAnswer = v.object({
  outcome: described(v.picklist(["forward", "deny", "reject"]), "`forward` means: if its limits have room."),
  cause: v.optional(described(v.string(), "Why it is turned away, or exempt.")),
  status: v.optional(described(v.number(), "What the client gets when it is turned away.")),
  rule: v.optional(described(v.number(), "The place in RULES of the rule that the cause is about.")),
  name: ruleName,
  matches: v.array(
    v.object({
      rule: ruleIndex,
      name: ruleName,
      ...limit,
      cost: v.union([v.number(), v.literal("response-bytes")]),
    }),
  ),
  builtIn: described(v.array(v.object(limit)), "Weir's own limits: the brake, and the one on preflights."),
});

export type ExplainRequest = v.InferInput<typeof explainRequest>;
export type ExplainAnswer = v.InferOutput<typeof explainAnswer>;

/** The proxy's own plan for an imagined request. Nothing is sent or spent. */
export async function explain(
  config: Config,
  request: ExplainRequest,
  readControls: () => Promise<ControlsInForce>,
): Promise<ExplainAnswer> {
  const facts = factsOf(parse(explainRequest, request));
  if (isOwnPath(new URL(facts.url).pathname)) {
    const cause = `paths under ${OWN_PATH} are Weir's own, and are never counted or forwarded`;
    return { outcome: "reject", cause, matches: [], builtIn: [] };
  }
  return answerOf(
    await planFor(facts, config, { controls: await readControls(), nowMs: Date.now(), draw: 0 }),
  );
}

function factsOf(request: v.InferOutput<typeof explainRequest>): RequestFacts {
  const { url, method, headers, body = "", ip, country, asn, verifiedBot } = request;
  if (ip) headers.set("CF-Connecting-IP", ip);
  const bytes = new TextEncoder().encode(typeof body === "string" ? body : JSON.stringify(body));
  return {
    url,
    method,
    headers,
    network: { country, asn, isVerifiedBot: verifiedBot },
    hasBody: bytes.length > 0,
    async readBody(maxBytes) {
      if (bytes.length > maxBytes) throw bodyTooLarge(maxBytes);
      return bytes;
    },
  };
}

function answerOf(plan: Plan): ExplainAnswer {
  const { outcome, cause, rule } = plan;
  const matches = plan.matches.flatMap(({ rule: { index, name, policies, shards, cost }, key }) =>
    policies.map((policy) => ({ rule: index, name, ...stateLimit({ policy, key, shards }), cost })),
  );
  const builtIn = outcome === "forward" ? plan.limits.filter(({ rules }) => rules.length === 0) : [];
  return {
    outcome,
    cause,
    status: outcome === "forward" ? undefined : plan.status,
    rule: rule?.index,
    name: rule?.name,
    matches,
    builtIn: builtIn.map(stateLimit),
  };
}

const stateLimit = ({ policy, key, shards }: Limit) => ({
  policy: policy.name,
  key,
  ...(shards > 1 && { shards }),
});
