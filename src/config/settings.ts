import * as v from "valibot";
import { MAX_READ_BODY_BYTES, MAX_WAIT_MS } from "../bounds.ts";
import { DEFAULT_IPV6_PREFIX_BITS, formatRange } from "../rules/address.ts";
import { HEADER_NAME } from "../rules/header-values.ts";
import { addressRule } from "../rules/rule.ts";
import { alertSettings } from "./alerts.ts";
import { duration } from "./duration.ts";
import { jwtSettings } from "./jwt.ts";
import { limiterEntries } from "./limiter-settings.ts";
import { addressSet } from "./network.ts";
import { parseWebUrl } from "./origin.ts";
import { overloadSettings } from "./overload.ts";
import { readPageTemplate } from "./page-template.ts";
import { readWith } from "./parse.ts";
import {
  choice,
  fields,
  flag,
  matching,
  numberOrText,
  numberOrWord,
  oneOrMany,
  scalar,
  text,
  wholeNumber,
} from "./values.ts";

const addresses = v.optional(addressSet({ min: 0 }), []);

const trustedProxy = fields(
  { from: addressSet(), header: v.optional(matching(HEADER_NAME, "a header's name"), "X-Forwarded-For") },
  'a table such as { from = ["203.0.113.0/24"] }',
);

function readCorsOrigin(typed: string): string | undefined {
  const url = parseWebUrl(typed);
  if (url && url.href === `${url.origin}/`) return url.origin;
  return typed === "*" ? typed : undefined;
}

const CORS_ORIGIN = '"*" or an origin with no path, such as "https://app.example.com"';
const SIZE = `a number of bytes, or a size such as "200 kB" or "2 MiB", up to ${MAX_READ_BODY_BYTES / 2 ** 20} MiB`;

const bodySize = scalar(numberOrWord, SIZE, (typed) => {
  const [, amount, prefix, rest] =
    /^(\d+(?:\.\d\d?)?)\s*(?:([km])(i?b)?|b|bytes)?$/.exec(typed.toLowerCase()) ?? [];
  // A bare "k" or "m" is binary, as in nginx's `client_max_body_size`.
  const kilo = rest === "b" ? 1000 : 1024;
  const bytes = Math.floor(Number(amount) * (prefix ? kilo ** (prefix === "k" ? 1 : 2) : 1));
  return bytes >= 1 && bytes <= MAX_READ_BODY_BYTES ? bytes : undefined;
});

export const settingsSchema = v.pipe(
  fields({
    allow: addresses,
    deny: addresses,
    trustedProxy: v.optional(trustedProxy),
    jwt: v.optional(jwtSettings),
    ipv6Prefix: v.optional(numberOrText(wholeNumber(1, 128)), DEFAULT_IPV6_PREFIX_BITS),
    rewriteHost: v.optional(flag, false),
    maxBody: v.optional(bodySize, "1 MiB"),
    // Cloudflare gives up on a server after 120 s, and Weir must not do so first.
    originTimeout: v.optional(duration(1, MAX_WAIT_MS), "130s"),
    corsOrigins: v.optional(oneOrMany(scalar(text, CORS_ORIGIN, readCorsOrigin), { min: 0 }), []),
    headers: v.optional(choice(["ietf", "legacy", "both", "none"]), "ietf"),
    refusalPage: v.optional(v.pipe(text("HTML"), readWith(readPageTemplate))),
    monitor: v.optional(flag, true),
    overload: v.optional(overloadSettings),
    alerts: v.optional(alertSettings, {}),
    ...limiterEntries,
  }),
  v.transform(({ allow, deny, timeout, originTimeout, ipv6Prefix, maxBody, ...rest }) => ({
    ...rest,
    allow: addressRule("allow", allow, "the address is in SETTINGS.allow"),
    deny: addressRule("deny", deny, "the address is in SETTINGS.deny"),
    /** The two lists as admins are shown them. */
    statedLists: { allow: allow.ranges.map(formatRange), deny: deny.ranges.map(formatRange) },
    timeoutMs: timeout,
    originTimeoutMs: originTimeout,
    ipv6PrefixBits: ipv6Prefix,
    maxBodyBytes: maxBody,
  })),
);

export type SettingsInput = v.InferInput<typeof settingsSchema>;
export type Settings = v.InferOutput<typeof settingsSchema>;
