import * as v from "valibot";
import type { Period } from "../algorithms/calendar.ts";
import { MAX_PERIOD_MS } from "../bounds.ts";
import { Invalid, show } from "../invalid.ts";
import { readWith } from "./parse.ts";
import { numberOrWord } from "./values.ts";

/** The units are listed largest first, which is the order that formatting tries them in. */
const UNITS = [
  { symbol: "d", ms: 86_400_000, spelling: /^(d|days?)$/ },
  { symbol: "h", ms: 3_600_000, spelling: /^(h|hrs?|hours?)$/ },
  { symbol: "m", ms: 60_000, spelling: /^(m|mins?|minutes?)$/ },
  { symbol: "s", ms: 1000, spelling: /^(s|secs?|seconds?)$/ },
  { symbol: "ms", ms: 1, spelling: /^(ms|msecs?|millis|milliseconds?)$/ },
  { symbol: "w", ms: 604_800_000, spelling: /^(w|weeks?)$/ },
];

const ACCEPTED = 'a duration such as "250ms", "1.5s", "15 min", "1h30m" or "day"';
const CALENDAR_HINT =
  'Months and years vary in length, so write days, such as "30d". Only the period of a fixed window can be whole months, such as "month", "3 months" or "year"';

/** The units of the calendar, and how many months each has. */
const CALENDAR_UNITS = [
  { months: 1, spelling: /^(mo|mos|months?|monthly)$/i },
  { months: 3, spelling: /^(quarters?|quarterly)$/i },
  { months: 12, spelling: /^(y|yrs?|years?|yearly|annual|annually)$/i },
];
const MAX_MONTHS = 12;
/** A period can also be typed as how often it comes. Shorthand such as "5/daily" puts a 1 before the word. */
const ADVERBS: Record<string, string | undefined> = { hourly: "1h", daily: "1d", weekly: "1w" };
const TEN_YEARS_MS = 3660 * 86_400_000;

/** An amount and its unit, and whatever joins it to the next. */
const TERM = /(\d+(?:\.\d+)?|\.\d+)\s*([a-z]*)(?:(?<=[a-z]),?\s*(?:and\s+)?(?=\d)|$)/giy;
const WHOLE_WORD = /^(second|minute|hour|day|week)$/i;

/**
 * Sums terms such as "1h" and "30m". Each unit must be smaller than the one before, as any other order is likely a
 * typing mistake.
 */
function sumTermsMs(input: string | number): number {
  const typed = String(input).trim().replace(WHOLE_WORD, "1$1");
  const terms = [...typed.matchAll(TERM)];
  const hint = /month|quarter|year/i.test(typed) ? `. ${CALENDAR_HINT}` : "";
  const invalid = () => new Invalid(`expected ${ACCEPTED}, got ${show(input)}${hint}`);
  if (!typed || terms.map(([term]) => term).join("") !== typed) throw invalid();

  const [, firstAmount, firstUnit] = terms[0] ?? [];
  if (!firstUnit && Number(firstAmount) === 0) return 0;
  if (!firstUnit) {
    const advice = `write "${firstAmount}s" or "${firstAmount}ms"`;
    throw new Invalid(`${show(input)} is ambiguous without a unit; ${advice}`);
  }
  if (firstUnit === "M") {
    const advice = `Write "${firstAmount}min", or a number of days`;
    throw new Invalid(`${show(input)} is ambiguous: minutes or months? ${advice}`);
  }

  let [sumMs, lastUnitMs] = [0, Infinity];
  for (const [, amount, unitName = ""] of terms) {
    const unit = UNITS.find(({ spelling }) => spelling.test(unitName.toLowerCase()));
    if (!unit || unit.ms >= lastUnitMs) throw invalid();
    [sumMs, lastUnitMs] = [sumMs + Number(amount) * unit.ms, unit.ms];
  }
  return sumMs;
}

function readDurationMs(input: string | number, minMs: number, maxMs: number): number {
  const exactMs = sumTermsMs(input);
  const durationMs = Math.round(exactMs);
  if (Math.abs(exactMs - durationMs) > 1e-3)
    throw new Invalid(`expected whole milliseconds, got ${show(input)}`);
  if (durationMs < minMs || durationMs > maxMs) {
    throw new Invalid(
      `expected a duration from ${formatDuration(minMs)} to ${formatDuration(maxMs)}, got ${show(input)}`,
    );
  }
  return durationMs;
}

function monthsOf(typed: string): number | undefined {
  const [, amount = 1, unitName = ""] = /^(\d+)?\s*([a-z]+)$/i.exec(typed) ?? [];
  const unit = CALENDAR_UNITS.find(({ spelling }) => spelling.test(unitName));
  return unit && Number(amount) * unit.months;
}

/** Whether a period is typed in calendar months, which only a fixed window can follow. */
export const isInMonths = (typed: string) => monthsOf(typed) !== undefined;

function readPeriod(input: string | number): Period {
  const typed = String(input).trim();
  const months = monthsOf(typed);
  if (months === undefined) {
    const [, adverb = ""] = /^1?(\w+ly)$/.exec(typed.toLowerCase()) ?? [];
    return readDurationMs(ADVERBS[adverb] ?? input, 1, MAX_PERIOD_MS);
  }
  if (months < 1 || months > MAX_MONTHS)
    throw new Invalid(`expected 1 to ${MAX_MONTHS} months, got ${show(input)}`);
  return months === 1 ? "month" : `${months} months`;
}

export const formatPeriod = (period: Period) =>
  typeof period === "number" ? formatDuration(period) : period;

/** Formats a duration in the largest unit that needs no fraction. */
export function formatDuration(durationMs: number): string {
  const unit = UNITS.find(({ ms }) => durationMs >= ms && durationMs % ms === 0);
  return unit ? `${durationMs / unit.ms}${unit.symbol}` : `${durationMs}ms`;
}

/** Numbers pass this schema so that the later error can explain why a number with no unit is ambiguous. */
const durationInput = (more = "") =>
  v.pipe(numberOrWord(ACCEPTED), v.description(`Text: ${ACCEPTED}${more}.`));

/** Parses to milliseconds. */
export function duration(minMs: number, maxMs: number) {
  return v.pipe(
    durationInput(),
    readWith((input) => readDurationMs(input, minMs, maxMs)),
  );
}

/** As `duration`, for a field with a narrow range that 0 turns off. The usual examples would mislead there. */
export function durationOrOff(minMs: number, maxMs: number) {
  const accepted = `a duration with its unit, from "${formatDuration(minMs)}" to "${formatDuration(maxMs)}", or 0 for none`;
  return v.pipe(
    numberOrWord(accepted),
    v.description(`Text: ${accepted}.`),
    readWith((input) => {
      try {
        return sumTermsMs(input) === 0 ? undefined : readDurationMs(input, minMs, maxMs);
      } catch {
        throw new Invalid(`expected ${accepted}, got ${show(input)}`);
      }
    }),
  );
}

export const period = v.pipe(
  durationInput(', or "month", "3 months" or "year" for a fixed window'),
  readWith(readPeriod),
);

/** How long something stays in force: milliseconds, or `null` for ever. */
export const lifetime = v.pipe(
  durationInput(', or "forever"'),
  readWith((input) =>
    /^forever$/i.test(String(input).trim()) ? null : readDurationMs(input, 1, TEN_YEARS_MS),
  ),
);
