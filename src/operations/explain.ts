import * as v from "valibot";
import { method } from "../config/method.ts";
import { asn, country, verifiedBot } from "../config/network.ts";
import { expected, readWith } from "../config/parse.ts";
import { fields, text } from "../config/values.ts";
import { Invalid, show } from "../invalid.ts";
import { RANKS } from "../ranks.ts";
import { parseAddress } from "../rules/address.ts";
import { decision, described, endsAtMs } from "./answers.ts";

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

/** This also takes an address's key, and an IPv6 prefix as the stats list it, for which its first address stands. */
function readAddress(input: string): string {
  const address = input
    .trim()
    .replace(/^ip:/i, "")
    .replace(/^(.*:.*)\/\d{1,3}$/, "$1");
  if (!parseAddress(address)) throw new Invalid(`expected an address, got ${show(input)}`);
  return address;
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
  verifiedBot: v.optional(verifiedBot),
});

const ruleIndex = described(v.number(), "The rule's place in RULES, from 0.");
const ruleName = v.optional(described(v.string(), "The rule's name."));
const limit = {
  policy: v.string(),
  key: v.string(),
  shards: v.optional(described(v.number(), "The request meets one of this many keys: KEY:0 and up.")),
};

export const explainAnswer = v.object({
  outcome: described(
    v.picklist(["forward", "refuse", "deny", "reject"]),
    "`refuse` means that it would be forwarded, but one of its limits refuses it now.",
  ),
  cause: v.optional(described(v.string(), "Why it is turned away, or exempt.")),
  status: v.optional(described(v.number(), "What the visitor gets when it is turned away.")),
  rule: v.optional(described(v.number(), "The place in RULES of the rule that the cause is about.")),
  name: ruleName,
  rank: v.optional(described(v.picklist(RANKS), "Under overload control, its rank when the origin is full.")),
  rankCause: v.optional(described(v.string(), "Why it has that rank.")),
  behindCutoff: v.optional(
    described(
      v.boolean(),
      "Whether the origin has no room for it now. In shadow mode it is forwarded even so.",
    ),
  ),
  matches: v.array(
    v.object({
      rule: ruleIndex,
      name: ruleName,
      ...limit,
      plan: v.optional(
        described(v.string(), "The token's plan, if the policy lists it. A stored plan wins over it."),
      ),
      cost: v.union([v.number(), v.literal("response-bytes")]),
      settle: v.optional(
        described(v.string(), "Where the true cost comes from, as in `header:x-tokens-used`."),
      ),
    }),
  ),
  missing: v.optional(
    described(
      v.array(
        v.object({
          rule: ruleIndex,
          name: ruleName,
          policies: v.array(v.string()),
          sources: described(v.array(v.string()), 'What the request lacks, such as "body:email".'),
          onMissingKey: v.picklist(["ip", "skip", "reject"]),
        }),
      ),
      "The rules that apply to the request, and find no key in it.",
    ),
  ),
  refusals: described(
    v.optional(
      v.array(
        v.object({ policy: v.string(), key: v.string(), reason: decision.entries.reason.wrapped, endsAtMs }),
      ),
    ),
    "The limits that refuse it now, and until when.",
  ),
  builtIn: described(v.array(v.object(limit)), "Weir's own limits: the brake, and the one on preflights."),
  tokenFaults: v.optional(described(v.array(v.string()), "Why each bad bearer token is not believed.")),
});

export type ExplainRequest = v.InferInput<typeof explainRequest>;
export type ExplainAnswer = v.InferOutput<typeof explainAnswer>;
