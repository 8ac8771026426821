const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const MAX_OFFSET_HOURS = 23;
const LAST_MS = Date.UTC(9999, 11, 31);

const CLOCK = String.raw`(\d\d):(\d\d):(\d\d)(\.\d{1,9})?`;
const OFFSET = String.raw`(Z|[+-]\d\d(?::?\d\d)?)`;
/** 29/Jan/2025:00:00:13 +0000 */
const COMMON = new RegExp(String.raw`^(\d\d?)/([a-z]{3})/(\d{4}):${CLOCK} ${OFFSET}$`, "i");
/** 2025-01-29T00:00:13.250Z */
const RFC_3339 = new RegExp(String.raw`^(\d{4})-(\d\d)-(\d\d)[T ]${CLOCK} ?${OFFSET}$`, "i");
/** 2025/01/29 00:00:13.250, which Caddy calls wall time and writes in UTC by default. */
const WALL = new RegExp(String.raw`^(\d{4})/(\d\d)/(\d\d) ${CLOCK}$`);

type Parts = (string | undefined)[];

/** Reads a date with its UTC offset. The result may hold a fraction of a millisecond. */
export function readDateMs(text: string): number | undefined {
  const common = COMMON.exec(text);
  if (!common) return fromNumericDate(RFC_3339.exec(text));
  const month = MONTHS.indexOf((common[2] as string).toLowerCase()) + 1;
  return fromParts(Number(common[3]), month, Number(common[1]), common.slice(4));
}

export function readWallTimeMs(value: unknown): number | undefined {
  return typeof value === "string" ? fromNumericDate(WALL.exec(value)) : undefined;
}

/** Reads a date, or a Unix time in any unit from seconds to nanoseconds. */
export function readTimestampMs(value: unknown): number | undefined {
  if (typeof value === "number") return fromUnixTime(value);
  if (typeof value !== "string") return undefined;
  return /^\d{1,19}(?:\.\d{1,9})?$/.test(value) ? fromUnixTime(Number(value)) : readDateMs(value);
}

/**
 * Drops the fraction of a millisecond, as a clock does. The added microsecond makes up for floating point, in which
 * a time that ends in .123 seconds can come out just short of 123 milliseconds.
 */
export const wholeMs = (atMs: number) => Math.floor(atMs + 0.001);

/** The size of the number tells its unit without doubt for every time from 1974 to the year 5000. */
function fromUnixTime(time: number): number | undefined {
  if (time <= 0) return undefined;
  if (time < 1e11) return time * 1000;
  if (time < 1e14) return time;
  const atMs = time < 1e17 ? time / 1e3 : time / 1e6;
  return atMs <= LAST_MS ? atMs : undefined;
}

function fromNumericDate(match: Parts | null): number | undefined {
  return match ? fromParts(Number(match[1]), Number(match[2]), Number(match[3]), match.slice(4)) : undefined;
}

function fromParts(year: number, month: number, day: number, clock: Parts): number | undefined {
  const [hours, minutes, seconds] = [Number(clock[0]), Number(clock[1]), Number(clock[2])];
  const offsetMinutes = readOffsetMinutes(clock[4] ?? "Z");
  const dayMs = Date.UTC(year, month - 1, day);
  // Date.UTC would turn 31 February into a day in March.
  const isDay = year >= 1970 && month >= 1 && month <= 12 && day >= 1 && dayMs < Date.UTC(year, month);
  if (!isDay || hours > 23 || minutes > 59 || seconds > 59 || offsetMinutes === undefined) return undefined;
  return dayMs + ((hours * 60 + minutes - offsetMinutes) * 60 + seconds + Number(clock[3] ?? 0)) * 1000;
}

function readOffsetMinutes(offset: string): number | undefined {
  if (offset.length === 1) return 0;
  const hours = Number(offset.slice(1, 3));
  const minutes = offset.length > 3 ? Number(offset.slice(-2)) : 0;
  if (hours > MAX_OFFSET_HOURS || minutes > 59) return undefined;
  return (offset.startsWith("-") ? -1 : 1) * (hours * 60 + minutes);
}
