import type { ObjectUse } from "./counting-objects.ts";

/** Cloudflare's list prices on the Workers Paid plan, in dollars for a million beyond what the plan includes. */
export const PRICES = { request: 0.3, call: 0.15, row: 1 };
const INCLUDED_MILLIONS = { request: 10, call: 1, row: 50 };
const PLAN_DOLLARS = 5;
/** The Free plan allows this many a day of each. */
export const FREE_A_DAY = 100_000;
const DAY_MS = 86_400_000;
/** A shorter log says too little about a month. */
const MIN_SPAN_MS = 3_600_000;

/** `month` is the price of a month of such traffic, or null if the log is too short to tell. */
export function costOf(requests: number, uses: ObjectUse[], spanMs: number) {
  const sumOf = (item: keyof ObjectUse) => uses.reduce((sum, use) => sum + use[item], 0);
  const [calls, rows] = [sumOf("calls"), sumOf("rows")];
  if (!(spanMs >= MIN_SPAN_MS)) return { requests, calls, rows, month: null };
  const perDay = (count: number) => Math.ceil((count * DAY_MS) / spanMs);
  // Cloudflare rounds what goes beyond the plan up to a whole million.
  const dollarsFor = (item: keyof typeof PRICES, count: number) =>
    Math.ceil(Math.max(0, (perDay(count) * 30) / 1e6 - INCLUDED_MILLIONS[item])) * PRICES[item];
  const dollars =
    PLAN_DOLLARS + dollarsFor("request", requests) + dollarsFor("call", calls) + dollarsFor("row", rows);
  const averageDay = { requests: perDay(requests), calls: perDay(calls), rows: perDay(rows) };
  const fitsFreePlan = Math.max(...Object.values(averageDay)) <= FREE_A_DAY;
  const month = { dollars: Math.round(dollars * 100) / 100, averageDay, fitsFreePlan };
  return { requests, calls, rows, month };
}
