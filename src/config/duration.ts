import type { Period } from "../algorithms/calendar.ts";
import { MAX_PERIOD_MS } from "../bounds.ts";
import { Invalid, show } from "../invalid.ts";
import { unexpected } from "./parse.ts";
import { described, numberOrWord, scalar } from "./values.ts";

/** The units are listed largest first, which is the order that formatting tries them in. */
const UNITS = [
  { symbol: "d", ms: 86_400_000, spelling: /^(d|days?)$/i },
  { symbol: "h", ms: 3_600_000, spelling: /^(h|hrs?|hours?)$/i },
  { symbol: "m", ms: 60_000, spelling: /^(m|mins?|minutes?)$/i },
  { symbol: "s", ms: 1000, spelling: /^(s|secs?|seconds?)$/i },
  { symbol: "ms", ms: 1, spelling: /^(ms|msecs?|millis|milliseconds?)$/i },
  { symbol: "w", ms: 604_800_000, spelling: /^(w|weeks?)$/i },
];

/** The units of the calendar, and how many months each has. */
const CALENDAR_UNITS = [
  { months: 1, spelling: /^(mo|mos|months?|monthly)$/i },
  { months: 3, spelling: /^(quarters?|quarterly)$/i },
  { months: 12, spelling: /^(y|yrs?|years?|yearly|annual|annually)$/i },
];
const MAX_MONTHS = 12;
export const TEN_YEARS_MS = 3660 * 86_400_000;

const ACCEPTED = 'a duration such as "250ms", "1.5s", "15 min", "1h30m" or "day"';
const CALENDAR_HINT =
  'Months and years vary in length, so write days, such as "30d". Only the period of a fixed window can be whole months, such as "month", "3 months" or "year"';

/** An amount and its unit, and whatever joins it to the next. */
const TERM = /(\d+(?:\.\d+)?|\.\d+)\s*([a-z]*)(?:(?<=[a-z]),?\s*(?:and\s+)?(?=\d)|$)/giy;
/** A word that stands for one of a unit, and starts with its symbol. */
const ONE_UNIT = /^(?=(?:second|minute|hour|day|week|hourly|daily|weekly)$)(.).*/i;

export const isUnit = (word: string) => UNITS.some(({ spelling }) => spelling.test(word));

/** Sums terms such as "1h" and "30m". Units in any other order than falling are likely a typing mistake, and give NaN. */
function sumMs(terms: RegExpExecArray[]): number {
  let [totalMs, lastUnitMs] = [0, Infinity];
  for (const [, amount, unit = ""] of terms) {
    const unitMs = UNITS.find(({ spelling }) => spelling.test(unit))?.ms ?? NaN;
    totalMs += unitMs < lastUnitMs ? Number(amount) * unitMs : NaN;
    lastUnitMs = unitMs;
  }
  return totalMs;
}

function readDurationMs(input: string | number, minMs: number, maxMs: number): number {
  const spell = (_word: string, symbol: string) => `1${symbol.toLowerCase()}`;
  const typed = String(input).trim().replace(ONE_UNIT, spell);
  const terms = [...typed.matchAll(TERM)];
  const [, amount, unit] = (terms.map(([term]) => term).join("") === typed && terms[0]) || [];
  const ambiguous = (cause: string) => new Invalid(`${show(input)} is ambiguous${cause}`);
  if (unit === "" && Number(amount) > 0)
    throw ambiguous(` without a unit; write "${amount}s" or "${amount}ms"`);
  if (unit === "M") throw ambiguous(`: minutes or months? Write "${amount}min", or a number of days`);

  const exactMs = unit ? sumMs(terms) : Number(amount);
  if (Number.isNaN(exactMs)) {
    const hint = /month|quarter|year/i.test(typed) ? `. ${CALENDAR_HINT}` : "";
    throw new Invalid(`expected ${ACCEPTED}, got ${show(input)}${hint}`);
  }
  const durationMs = Math.round(exactMs);
  if (Math.abs(exactMs - durationMs) > 1e-3) throw unexpected("whole milliseconds", input);
  if (durationMs >= minMs && durationMs <= maxMs) return durationMs;
  throw unexpected(`a duration from ${formatDuration(minMs)} to ${formatDuration(maxMs)}`, input);
}

/** How many calendar months a period is, if it is typed in those. Only a fixed window can follow them. */
export function monthsOf(typed: string): number | undefined {
  const [, amount = 1, unitName = ""] = /^(\d+)?\s*([a-z]+)$/i.exec(typed) ?? [];
  const unit = CALENDAR_UNITS.find(({ spelling }) => spelling.test(unitName));
  return unit && Number(amount) * unit.months;
}

function readPeriod(typed: string, input: string | number): Period {
  const months = monthsOf(typed);
  if (months === undefined) return readDurationMs(input, 1, MAX_PERIOD_MS);
  if (months < 1 || months > MAX_MONTHS) throw unexpected(`1 to ${MAX_MONTHS} months`, input);
  return months === 1 ? "month" : `${months} months`;
}

/** Formats a duration in the largest unit that needs no fraction. */
export function formatDuration(durationMs: number): string {
  const unit = UNITS.find(({ ms }) => durationMs >= ms && durationMs % ms === 0);
  return unit ? `${durationMs / unit.ms}${unit.symbol}` : `${durationMs}ms`;
}

/** Numbers pass this, so that the error can explain why a number with no unit is ambiguous. */
const types = /* @__PURE__ */ described(numberOrWord);

/** Parses to milliseconds. */
export const duration = (minMs: number, maxMs: number) =>
  scalar(types, ACCEPTED, (_typed, input) => readDurationMs(input, minMs, maxMs));

/** As `duration`, for a field with a narrow range that 0 turns off. The usual examples would mislead there. */
export function durationOrOff(minMs: number, maxMs: number) {
  const range = `from "${formatDuration(minMs)}" to "${formatDuration(maxMs)}"`;
  return scalar(types, `a duration with its unit, ${range}, or 0 for none`, (typed) => {
    try {
      return readDurationMs(typed, 0, maxMs) && readDurationMs(typed, minMs, maxMs);
    } catch {
      return undefined;
    }
  });
}

const PERIOD = `${ACCEPTED}, or "month", "3 months" or "year" for a fixed window`;
export const period = /* @__PURE__ */ scalar(types, PERIOD, readPeriod);

/** How long something stays in force: milliseconds, or `null` for ever. */
export const lifetime = /* @__PURE__ */ scalar(types, `${ACCEPTED}, or "forever"`, (typed, input) =>
  /^forever$/i.test(typed) ? null : readDurationMs(input, 1, TEN_YEARS_MS),
);
