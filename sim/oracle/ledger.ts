import type { History } from "../history.ts";
import { sum } from "../model/terms.ts";
import { STALE_MS } from "./never-less.ts";
import type { Finding } from "./stories.ts";

const LATE_MS = 10_000;

interface Span {
  startMs: number;
  endMs: number;
}

export interface Purchase extends Span {
  permits: number;
}

/** What one customer was told in one month, and what Weir said of them when it was over. */
export interface Ledger {
  key: string;
  /** The policy's limit, and then every limit that was stored for a while. */
  limits: number[];
  leaseMs: number;
  overdraft: number;
  /** Whether one isolate had the key to itself. It then knows all that is spent, so an overdraft adds nothing. */
  isAlone: boolean;
  /** Whether those were of another period or algorithm, and so high that they refuse nobody. */
  hasOtherPeriods: boolean;
  spends: (Span & { cost: number; decision?: { allowed: boolean; degraded?: true } })[];
  purchases: Purchase[];
  events: Finding["events"];
  audit?: { atMs: number; used: number; balance: number };
}

/** It adds up what callers were told, and needs no model of how Weir counts. */
export function* judgeLedger(ledger: Ledger, history: History): Generator<Finding> {
  const [found] = [...wrongBill(ledger), ...needlessRefusals(ledger, history)];
  const events = ledger.spends.map(({ startMs, cost, decision }): [number, string] => [
    startMs,
    `a check of ${cost}: ${JSON.stringify(decision)}`,
  ]);
  if (found) yield { ...found, key: ledger.key, events: [...events, ...ledger.events] };
}

type Found = Generator<Pick<Finding, "message" | "atMs">>;

const costOf = ({ cost }: { cost: number }) => cost;
const permitsOf = ({ permits }: Purchase) => permits;

function* wrongBill({
  spends,
  purchases,
  limits,
  overdraft,
  isAlone,
  hasOtherPeriods,
  audit,
}: Ledger): Found {
  const { atMs, used, balance } = audit ?? { atMs: Infinity, used: 0, balance: 0 };
  const grants = spends.filter(({ decision }) => decision?.allowed);
  const [granted, bought] = [sum(grants, costOf), sum(purchases, permitsOf)];
  const [limit = 0] = limits;
  // A month that comes back takes over the grants of another rate only until it is spent.
  const isCapped = hasOtherPeriods && limits.length > 1 && granted > limit;
  if (isCapped ? used < limit || used > granted : used !== granted)
    yield { atMs, message: `${granted} permits were granted, and used is ${used}` };

  const paid = bought - balance;
  if (paid > Math.max(0, granted - limit))
    yield {
      atMs,
      message: `top-ups paid for ${paid} permits, and ${granted} were granted of a limit of ${limit}`,
    };
  const mayExceed = (overdraft > 0 && !isAlone) || grants.some(({ decision }) => decision?.degraded);
  if (!mayExceed && granted > Math.max(...limits) + paid)
    yield {
      atMs,
      message: `${granted} permits were granted, of a limit of ${Math.max(...limits)} and ${paid} from top-ups`,
    };
}

/** A refusal needs the quota to be spent, but for what may lie in leases, which is at most half of it. */
function* needlessRefusals(
  { spends, purchases, limits, leaseMs }: Ledger,
  { roundTripMs, faults }: History,
): Found {
  const hasFailed = faults.some(({ isCrash }) => !isCrash);
  for (const refusal of spends.filter(({ decision }) => decision?.allowed === false && !decision.degraded)) {
    const fromMs = refusal.startMs - STALE_MS;
    const grants = spends.filter(({ decision, startMs }) => decision?.allowed && startMs <= refusal.endMs);
    const lastMs = Math.max(...grants.map(({ endMs }) => endMs));
    const mayBeLent = leaseMs > 0 && (hasFailed || lastMs + 2 * (leaseMs + roundTripMs) + STALE_MS >= fromMs);
    const bought = sum(
      purchases.filter(({ endMs }) => endMs < fromMs),
      permitsOf,
    );
    // A call that timed out may hold permits until its late answer has come, and they have been given back.
    const late = spends.filter(
      ({ decision, startMs }) => decision?.degraded && startMs <= refusal.endMs && startMs + LATE_MS > fromMs,
    );
    const room =
      Math.min(...limits) +
      bought -
      sum(late, costOf) -
      sum(grants, costOf) -
      (mayBeLent ? Math.max(...limits) / 2 : 0);
    if (refusal.cost <= room)
      yield { atMs: refusal.endMs, message: `${refusal.cost} were refused, with room for ${room}` };
  }
}
