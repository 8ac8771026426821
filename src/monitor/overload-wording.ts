import type { OverloadStatus } from "../overload/status.ts";
import { RANKS, type Rank } from "../ranks.ts";
import { counted, formatCount } from "../wording.ts";

/* What the dashboard and the command say of overload control. */

const RANK_NAMES: Record<Rank, string> = {
  first: 'priority "first"',
  regular: "regulars",
  waiting: "waiting visitors",
  newcomer: "newcomers",
  last: 'heavy clients or priority "last"',
};

/** Who is turned away when the cutoff is in each rank, and who is still served then. */
const CUTOFFS: Record<Rank, [turnedAway: string, served?: string]> = {
  first: ['Nearly all requests, even some with priority "first",'],
  regular: ["All newcomers, and even some visitors who are already in,"],
  waiting: ["Newcomers", "Visitors who are already in are served, and then those who have waited longest."],
  newcomer: ["Some newcomers", "Visitors who are already in are served, and so are those who have waited."],
  last: ['Only clients that ask far more than others, and requests with priority "last",'],
};

export function formatTurningAway({ turningAway, shadow }: OverloadStatus): string {
  if (!turningAway) return `Nobody ${shadow ? "would be" : "is being"} turned away.`;
  const [who, served] = CUTOFFS[turningAway];
  if (shadow) return `${who} would be turned away, but shadow mode lets everybody through.`;
  return `${who} are being turned away.${served ? ` ${served}` : ""}`;
}

export function formatLoad({ inFlight, delayMs }: OverloadStatus): string {
  const lateness =
    delayMs < 1000 ? `${formatCount(Math.round(delayMs))} ms` : `${(delayMs / 1000).toFixed(1)} s`;
  const pace = delayMs < 1 ? "" : `, and answers ${lateness} later than usual`;
  return `It has ${counted(Math.round(inFlight), "request")} in hand${pace}.`;
}

/** The ranks that have a count, from the top. */
export const formatRanks = (counts: Record<Rank, number>) =>
  RANKS.filter((rank) => counts[rank] > 0)
    .map((rank) => `${RANK_NAMES[rank]} (${formatCount(counts[rank])})`)
    .join(", ");
