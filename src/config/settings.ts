import * as v from "valibot";
import { MAX_READ_BODY_BYTES, MAX_WAIT_MS } from "../bounds.ts";
import { Invalid, show } from "../invalid.ts";
import { DEFAULT_IPV6_PREFIX_BITS, formatRange } from "../rules/address.ts";
import { AddressSet } from "../rules/address-set.ts";
import { alertSettings } from "./alerts.ts";
import { duration } from "./duration.ts";
import { jwtSettings } from "./jwt.ts";
import { limiterEntries } from "./limiter-settings.ts";
import { addressRange, addressSet } from "./network.ts";
import { parseWebUrl } from "./origin.ts";
import { readPageTemplate } from "./page-template.ts";
import { expected, readWith } from "./parse.ts";
import { byteSize } from "./size.ts";
import { choice, fields, flag, HEADER_NAME, numberOrText, oneOrMany, text, wholeNumber } from "./values.ts";

const addresses = v.optional(oneOrMany(addressRange, { min: 0 }), []);

const trustedProxy = fields(
  {
    from: addressSet(),
    header: v.optional(
      v.pipe(text(), v.trim(), v.regex(HEADER_NAME, expected("a header's name"))),
      "X-Forwarded-For",
    ),
  },
  'a table such as { from = ["203.0.113.0/24"] }',
);

function readCorsOrigin(input: string): string {
  if (input.trim() === "*") return "*";
  const url = parseWebUrl(input);
  if (url && url.href === `${url.origin}/`) return url.origin;
  throw new Invalid(
    `expected "*" or an origin with no path, such as "https://app.example.com", got ${show(input)}`,
  );
}

const settingsFields = fields({
  allow: addresses,
  deny: addresses,
  trustedProxy: v.optional(trustedProxy),
  jwt: v.optional(jwtSettings),
  ipv6Prefix: v.optional(numberOrText(wholeNumber(1, 128)), DEFAULT_IPV6_PREFIX_BITS),
  rewriteHost: v.optional(flag, false),
  maxBody: v.optional(byteSize(MAX_READ_BODY_BYTES), "1 MiB"),
  // Cloudflare gives up on a server after 120 s, and Weir must not do so first.
  originTimeout: v.optional(duration(1, MAX_WAIT_MS), "130s"),
  corsOrigins: v.optional(oneOrMany(v.pipe(text("an origin"), readWith(readCorsOrigin)), { min: 0 }), []),
  headers: v.optional(choice(["ietf", "legacy", "both", "none"]), "ietf"),
  refusalPage: v.optional(v.pipe(text("HTML"), readWith(readPageTemplate))),
  monitor: v.optional(flag, true),
  alerts: v.optional(alertSettings, {}),
  ...limiterEntries,
});

export const settings = v.pipe(
  settingsFields,
  v.transform(({ allow, deny, timeout, originTimeout, ipv6Prefix, maxBody, ...rest }) => ({
    ...rest,
    allow: new AddressSet(allow),
    deny: new AddressSet(deny),
    /** The two lists as admins are shown them. */
    statedLists: { allow: allow.map(formatRange), deny: deny.map(formatRange) },
    timeoutMs: timeout,
    originTimeoutMs: originTimeout,
    ipv6PrefixBits: ipv6Prefix,
    maxBodyBytes: maxBody,
  })),
);

export type SettingsInput = v.InferInput<typeof settings>;
export type Settings = v.InferOutput<typeof settings>;
