const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const LAST_MS = Date.UTC(9999, 11, 31);

/** 29/Jan/2025:00:00:13 +0000 */
const COMMON_DAY = /^(\d\d?)\/([a-z]{3})\/(\d{4})[:T]/i;
/** 2025-01-29T00:00:13.250Z. `Date.parse` would take far more, and would read a time with no offset as local. */
const RFC_3339 =
  /^(\d{4}-\d\d-(\d\d))[T ](\d\d:\d\d):([0-5]\d(?:\.\d{1,9})?) ?(?:Z|([+-]\d\d)(?::?(\d\d))?)$/i;

/** Parsing a date is slow, and neighbouring lines mostly share their minute. */
let lastMinute = { start: "", atMs: 0 };

/** Reads a date with its UTC offset. The result may hold a fraction of a millisecond. */
export function readDateMs(text: string): number | undefined {
  const match = RFC_3339.exec(text.replace(COMMON_DAY, inDigits));
  if (!match) return undefined;
  const [, date, day, minute, second, offsetHours = "+00", offsetMinutes = "00"] = match;
  const start = `${date}T${minute}:00${offsetHours}:${offsetMinutes}`;
  if (start !== lastMinute.start) {
    // `Date` turns 31 February into a day in March, and 24:00 into the next day.
    const exists = new Date(`${date}T${minute}Z`).getUTCDate() === Number(day);
    lastMinute = { start, atMs: exists ? Date.parse(start) : Number.NaN };
  }
  const atMs = lastMinute.atMs + Number(second) * 1000;
  return atMs >= 0 ? atMs : undefined;
}

function inDigits(_text: string, day: string, monthName: string, year: string): string {
  const month = String(MONTHS.indexOf(monthName.toLowerCase()) + 1);
  return `${year}-${month.padStart(2, "0")}-${day.padStart(2, "0")}T`;
}

/** Reads a date, or a Unix time in any unit from seconds to nanoseconds. */
export function readTimestampMs(value: unknown): number | undefined {
  if (typeof value === "string" && !/^\d+(?:\.\d+)?$/.test(value)) return readDateMs(value);
  const time = typeof value === "string" || typeof value === "number" ? Number(value) : 0;
  if (time <= 0) return undefined;
  // The size of the number tells its unit without doubt for every time from 1974 to the year 5000.
  if (time < 1e11) return time * 1000;
  if (time < 1e14) return time;
  const atMs = time < 1e17 ? time / 1e3 : time / 1e6;
  return atMs <= LAST_MS ? atMs : undefined;
}

/**
 * Drops the fraction of a millisecond, as a clock does. The added microsecond makes up for floating point, in which
 * a time that ends in .123 seconds can come out just short of 123 milliseconds.
 */
export const wholeMs = (atMs: number) => Math.floor(atMs + 0.001);
