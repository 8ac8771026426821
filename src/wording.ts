import { ANY_HOST } from "./by-origin.ts";

/* The dashboard and the command write these the same way. */

export const formatCount = (count: number) => count.toLocaleString("en");

export const counted = (count: number, one: string, many = `${one}s`) =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

export function formatShare(part: number, total: number): string {
  const percent = total === 0 ? 0 : (100 * part) / total;
  if (percent > 0 && percent < 1) return "<1%";
  return percent > 99 && percent < 100 ? ">99%" : `${Math.round(percent)}%`;
}

export const formatRule = (nameOrNumber: string | number) =>
  typeof nameOrNumber === "string" ? nameOrNumber : `Rule ${nameOrNumber}`;

export function formatLimit(rate: { algorithm: string; limit: number; period?: string }): string {
  return `${formatCount(rate.limit)} ${rate.algorithm === "concurrency" ? "at once" : `per ${rate.period}`}`;
}

/** The hosts that an origin is for, given its name on a site that has several. */
export const formatHosts = (name: string) => (name === ANY_HOST ? "other hosts" : name);

/** This follows "the". A site's only origin has no name. */
export const formatOrigin = (name?: string) => (name ? `origin of ${formatHosts(name)}` : "origin");
