import * as v from "valibot";
import { Invalid, show } from "../invalid.ts";
import { readRange } from "../rules/address.ts";
import { AddressSet } from "../rules/address-set.ts";
import { expected, readWith } from "./parse.ts";
import { numberOrWord, oneOrMany, text } from "./values.ts";

/* Where a request comes from: addresses, countries and networks. */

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
