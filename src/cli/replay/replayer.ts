import { sleep } from "../../clock.ts";
import { WeirError } from "../../error.ts";
import type { Context } from "../../limiter/backend.ts";
import { withRefusalCache } from "../../limiter/backends/refusal-cache.ts";
import { decide } from "../../limiter/decide.ts";
import type { Grants } from "../../limiter/grants.ts";
import { plainHost } from "../../limiter/host.ts";
import type { DecisionsByCheck } from "../../limiter/verdicts.ts";
import { isOwnPath, OWN_PATH } from "../../paths.ts";
import { holdsUntilAnswered, isAttempt } from "../../rules/attempts.ts";
import { refundsOf } from "../../rules/checks.ts";
import type { Forwarding, Route, Site } from "../../rules/route.ts";
import type { LogEntry } from "../logs/entry.ts";
import { CountingObjects } from "./counting-objects.ts";
import { LogTime } from "./log-time.ts";
import { answerOf } from "./logged-request.ts";
import { Planner } from "./planner.ts";

/** What the proxy would have done with one request. */
export interface Outcome {
  entry: LogEntry;
  plan: Route;
  decisions: DecisionsByCheck;
  isAllowed: boolean;
}

const NO_DECISIONS: DecisionsByCheck = new Map();
/** A logged client never leaves, so a request that is held has no signal. */
const HELD = { hold: {} };
/** Plans that hash a key wait for another thread, so this many are made at once. */
const PLANNED_TOGETHER = 64;

/** The proxy's own steps, on the log's time and with the log's answers in place of an origin. */
export class Replayer {
  readonly objects: CountingObjects;
  readonly #time = new LogTime();
  readonly #context: Context;
  readonly #planner: Planner;
  readonly #onOutcome: (outcome: Outcome) => void;

  /** `onOutcome` hears of each request once it is decided. For one that was held, that may be after later ones. */
  constructor(site: Site, onOutcome: (outcome: Outcome) => void) {
    const host = plainHost(this.#time, repeatableRandom());
    this.objects = new CountingObjects(host);
    this.#context = { host, backend: withRefusalCache(this.objects, host) };
    this.#planner = new Planner(site);
    this.#onOutcome = onOutcome;
  }

  /** The entries must come in order of their time. */
  async replay(batches: AsyncIterable<LogEntry[]> | Iterable<LogEntry[]>): Promise<void> {
    const { random } = this.#context.host;
    for await (const batch of batches) {
      for (let start = 0; start < batch.length; start += PLANNED_TOGETHER) {
        const entries = batch.slice(start, start + PLANNED_TOGETHER);
        const plans = await Promise.all(entries.map((entry) => this.#planner.routeOf(entry, random())));
        for (let at = 0; at < entries.length; at++) {
          const entry = entries[at] as LogEntry;
          await this.#time.runAt(entry.atMs, () => this.#carryOut(entry, plans[at] as Route));
        }
      }
    }
    await this.#time.finish();
    this.objects.fireAlarmsUntil(Number.MAX_VALUE);
  }

  async #carryOut(entry: LogEntry, planned: Route): Promise<void> {
    let plan = isForWeir(entry) ? exempt(entry, planned) : planned;
    let grants: Grants | undefined;
    if (plan.limits.length > 0) {
      const checks = plan.limits.map(({ check }) => check);
      try {
        grants = await decide(this.#context, checks, HELD);
      } catch (error) {
        if (!(error instanceof WeirError)) throw error;
        plan = { ...plan, outcome: "reject", status: error.status, cause: error.message };
      }
    }
    const isAllowed = plan.outcome === "forward" && (grants?.isGranted ?? true);
    this.#onOutcome({ entry, plan, decisions: grants?.byCheck ?? NO_DECISIONS, isAllowed });
    if (grants?.isGranted && plan.outcome === "forward" && holdsUntilAnswered(plan))
      await this.#answer(entry, plan, grants);
  }

  /** A request holds its slots and its attempts for as long as the log says that the origin took. */
  async #answer(entry: LogEntry, plan: Forwarding, grants: Grants): Promise<void> {
    grants.keepSlots();
    if (entry.durationMs) await sleep(this.#time, entry.durationMs);
    const refunds = refundsOf(plan.limits.filter(isAttempt), [answerOf(entry)]);
    await grants.settle((check) => refunds.get(check));
    await grants.end();
  }
}

/** The key on which a request was refused, if it was. */
export function refusedKeyOf(decisions: DecisionsByCheck): string | undefined {
  for (const [{ key, shadow }, { reason }] of decisions) if (reason && !shadow) return key;
  return undefined;
}

export function pathOf({ target }: LogEntry): string {
  const queryAt = target.indexOf("?");
  return queryAt < 0 ? target : target.slice(0, queryAt);
}

const isForWeir = (entry: LogEntry) => entry.target.startsWith(OWN_PATH) && isOwnPath(pathOf(entry));

/** The Worker answers its own paths before any rule or list is asked. */
function exempt(entry: LogEntry, { client }: Route): Forwarding {
  const url = new URL(entry.target, "https://weir.invalid");
  return { outcome: "forward", client, url, matches: [], limits: [] };
}

/** Shards are picked by chance, and two replays of one log should agree. This is Park and Miller's generator. */
function repeatableRandom(): () => number {
  const MODULUS = 2 ** 31 - 1;
  let state = 1;
  return () => {
    state = (state * 48_271) % MODULUS;
    return state / MODULUS;
  };
}
