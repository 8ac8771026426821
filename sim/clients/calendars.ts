import type { Customer } from "../notes.ts";
import type { Random } from "../random.ts";
import { START_MS } from "../world/world.ts";

const DAY_MS = 86_400_000;

/**
 * For each zone, a day months before the run, and the time that its clocks show as the run begins. Both a day and a
 * month that count from there start with the run. New York's is a 31st, and in summer time.
 */
const ZONES = [
  ["UTC", "2029-03-01T00:00"],
  ["Asia/Kolkata", "2029-10-01T05:30"],
  ["America/New_York", "2029-07-31T19:00"],
] as const;

export interface Calendar {
  fields: { period: string; timeZone?: string };
  /** A day or less that states its own zone or anchor does not follow a key's. */
  yieldsToKeys: boolean;
  /** Draws an anchor that makes a window start during the run, and says where the windows then are. */
  drawAnchor(): { anchor: string; window: Customer["window"] };
}

export function drawCalendar(random: Random, durationMs: number): Calendar {
  const [timeZone, wallTime] = random.pick(ZONES);
  const period = random.pick(["month", "1d", 4000, 15_000]);
  const isShort = typeof period === "number";
  return {
    fields: isShort ? { period: `${period}ms` } : { period, timeZone },
    yieldsToKeys: period === "month" || (isShort && random.chance(0.7)),
    drawAnchor() {
      const offsetMs = random.integer(0, durationMs);
      const window = { startMs: START_MS + offsetMs, lengthMs: isShort ? period : DAY_MS };
      if (isShort)
        return { window, anchor: new Date(window.startMs + random.integer(-99, 99) * period).toISOString() };
      return { window, anchor: new Date(Date.parse(`${wallTime}Z`) + offsetMs).toISOString().slice(0, -1) };
    },
  };
}
