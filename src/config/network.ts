import * as v from "valibot";
import { Invalid, show } from "../invalid.ts";
import { readRange } from "../rules/address.ts";
import { AddressSet } from "../rules/address-set.ts";
import { expected, readWith } from "./parse.ts";
import { numberOrWord, oneOrMany, text, tidyFlag, tidyWord } from "./values.ts";

/* Where a request comes from: addresses, countries, networks and kinds of bot. */

export const addressRange = v.pipe(text("an address or a CIDR range"), readWith(readRange));

export const addressSet = (options = { min: 1 }) =>
  v.pipe(
    oneOrMany(addressRange, options),
    v.transform((ranges) => new AddressSet(ranges)),
  );

export const country = v.pipe(
  text(),
  v.trim(),
  v.toUpperCase(),
  v.regex(/^[A-Z][A-Z\d]$/, expected('a country code such as "DE"')),
  // People write "UK", but Cloudflare's code for that country is "GB".
  v.transform((code) => (code === "UK" ? "GB" : code)),
);

const ASN = 'a network\'s number such as 64496 or "AS64496"';

export const asn = v.pipe(
  numberOrWord(ASN),
  readWith((input) => {
    const [, digits] = /^(?:ASN?\s*)?(\d{1,10})$/i.exec(String(input).trim()) ?? [];
    if (!digits) throw new Invalid(`expected ${ASN}, got ${show(input)}`);
    return Number(digits);
  }),
);

/** These are spelled as Cloudflare spells them in `verifiedBotCategory`. */
const BOT_CATEGORIES = [
  ...["Search Engine Crawler", "Search Engine Optimization", "AI Assistant", "AI Crawler", "AI Search"],
  ...["Academic Research", "Accessibility", "Advertising & Marketing", "Aggregator", "Archiver"],
  ...["Feed Fetcher", "Monitoring & Analytics", "Page Preview", "Security", "Social Media Marketing"],
  ...["Webhooks", "Other"],
];
const BOT = `true, false or one of ${BOT_CATEGORIES.map(show).join(", ")}`;

export const verifiedBot = v.pipe(
  v.union([v.boolean(), v.string()], expected(BOT)),
  readWith((input) => {
    const flag = tidyFlag(input);
    if (typeof flag === "boolean") return flag;
    const typed = tidyWord(String(input)).replace("-and-", "-&-");
    const category = BOT_CATEGORIES.find((name) => tidyWord(name) === typed);
    if (!category) throw new Invalid(`expected ${BOT}, got ${show(input)}`);
    return category;
  }),
);
