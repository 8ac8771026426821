import type * as v from "valibot";
import { Invalid, show } from "../invalid.ts";
import { unexpected } from "./parse.ts";
import { described, numberOrWord, scalar, text, tidied } from "./values.ts";

const ZONE = 'an IANA time zone such as "Asia/Shanghai", or "UTC"';
/** Abbreviations are left out, as "CST" and "IST" each stand for several zones. */
const ZONE_FORM = /^(utc|gmt|[a-z]{1,16}(\/[\w+-]{1,32}){1,2})$/i;
const MAX_KNOWN_ZONES = 1000;

/** Asking the runtime about a zone is slow, and an inline policy names its zone with every check. */
const knownZones = new Map<string, string>();

export const timeZone = scalar(described(text), ZONE, (input) => {
  const typed = input.replace(/\s*\/\s*/g, "/").replace(/\s+/g, "_");
  const zone = knownZones.get(typed) ?? (ZONE_FORM.test(typed) ? spellingOf(typed) : undefined);
  if (zone && knownZones.size < MAX_KNOWN_ZONES) knownZones.set(typed, zone);
  return zone;
});

/** The runtime answers with a former name for some zones, such as Calcutta for Kolkata. Those stay as they were typed. */
function spellingOf(typed: string): string | undefined {
  try {
    const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: typed }).resolvedOptions();
    if (timeZone.toLowerCase() === typed.toLowerCase()) return timeZone;
    return typed.toLowerCase().replace(/(?<![a-z])[a-z]/g, (initial) => initial.toUpperCase());
  } catch {
    return undefined;
  }
}

const ANCHOR = 'an ISO date such as "2026-01-31", or a time such as "2026-01-31T09:30:00Z"';
const ANCHOR_FORM =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?) ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/;

/** Gives a date, a wall time, or an instant in UTC, each in one spelling. */
function readAnchor(input: string): string {
  const [, date, time, offset] = ANCHOR_FORM.exec(input.toUpperCase()) ?? [];
  const wall = new Date(`${date}T${time ?? "00:00"}Z`);
  // `Date` takes the 30th of February for a day in March.
  if (!date || !(wall.getTime() >= 0) || !wall.toISOString().startsWith(date))
    throw unexpected(`${ANCHOR}, from 1970 on`, input);
  if (!time) return date;
  if (!offset) return wall.toISOString().slice(0, -1);
  const [, sign, hours = 0, minutes = 0] = /([+-])(\d\d):?(\d\d)?/.exec(offset) ?? [];
  if (Number(hours) > 18 || Number(minutes) > 59)
    throw new Invalid(`no zone has the offset in ${show(input)}`);
  const offsetMs = (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  return new Date(wall.getTime() - offsetMs).toISOString();
}

/** TOML reads a date that has no quotes as a `Date`, and code may well pass one. */
const tidyDate = (input: unknown) => (input instanceof Date ? (input.toJSON() ?? String(input)) : input);

const anchorText = scalar(described(text), ANCHOR, readAnchor) as v.GenericSchema<string | Date, string>;
export const anchor = tidied(anchorText, tidyDate);

const INSTANT = `${ANCHOR}, or Unix time in milliseconds`;
/** Unix time in seconds has ten digits, and would be taken for a day in January 1970. */
const MIN_INSTANT_MS = 1e11;

function readInstant(typed: string, input: string | number): string | number {
  if (!/^\d+$/.test(typed)) return readAnchor(typed);
  if (Number(typed) >= MIN_INSTANT_MS && typed.length <= 15) return Number(typed);
  throw unexpected(INSTANT, input);
}

const instantText = /* @__PURE__ */ scalar(described(numberOrWord), INSTANT, readInstant);
/** Gives Unix time in milliseconds, or text as an anchor has it, whose instant may depend on a zone. */
export const instant = /* @__PURE__ */ tidied(
  instantText as v.GenericSchema<string | number | Date, string | number>,
  tidyDate,
);
