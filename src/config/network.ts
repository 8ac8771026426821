import * as v from "valibot";
import { show } from "../invalid.ts";
import { AddressSet, readRange } from "../rules/address.ts";
import { readWith } from "./parse.ts";
import { flagOrWord, numberOrWord, oneOrMany, readFlag, scalar, text, tidyWord } from "./values.ts";

/* Where a request comes from: addresses, countries, networks and kinds of bot. */

export const addressSet = (options = { min: 1 }) =>
  v.pipe(
    oneOrMany(v.pipe(text("an address or a CIDR range"), readWith(readRange)), options),
    v.transform((ranges) => new AddressSet(ranges)),
  );

export const country = scalar(text, 'a country code such as "DE"', (typed) =>
  // People write "UK", but Cloudflare's code for that country is "GB".
  /^[a-z][a-z\d]$/i.test(typed) ? typed.toUpperCase().replace("UK", "GB") : undefined,
);

export const asn = scalar(numberOrWord, 'a network\'s number such as 64496 or "AS64496"', (typed) => {
  const [, digits] = /^(?:ASN?\s*)?(\d{1,10})$/i.exec(typed) ?? [];
  return digits ? Number(digits) : undefined;
});

/** These are spelled as Cloudflare spells them in `verifiedBotCategory`. */
const BOT_CATEGORIES = [
  ...["Search Engine Crawler", "Search Engine Optimization", "AI Assistant", "AI Crawler", "AI Search"],
  ...["Academic Research", "Accessibility", "Advertising & Marketing", "Aggregator", "Archiver"],
  ...["Feed Fetcher", "Monitoring & Analytics", "Page Preview", "Security", "Social Media Marketing"],
  ...["Webhooks", "Other"],
];
const BOT = `true, false or one of ${BOT_CATEGORIES.map(show).join(", ")}`;

export const verifiedBot = scalar(flagOrWord, BOT, (typed) => {
  const category = tidyWord(typed).replace("-and-", "-&-");
  return readFlag(typed) ?? BOT_CATEGORIES.find((name) => tidyWord(name) === category);
});
