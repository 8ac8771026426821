import { sleep } from "../../clock.ts";
import type { LeaseState, Renewal } from "../../engine/protocol.ts";
import { WeirError } from "../../error.ts";
import { ask, type Backend } from "../backend.ts";
import { type Host, RETRY_PAUSES_MS } from "../host.ts";
import type { Exchange, Tab } from "./tab.ts";
import type { Tabs } from "./tabs.ts";

/** Permits that are overdrawn while a call is away gather in steps until it is back, so one more call tells of all. */
const GATHER_STEP_MS = 250;
const MAX_GATHER_MS = 1000;
/** One request cannot safely await the call of another, so it looks this often whether that has ended. */
const POLL_MS = 20;
const MAX_POLLING_MS = 1000;
/** No call outlives its request for longer, so by then it has ended even if nobody lived to say so. */
const LONGEST_CALL_MS = 30_000;

/** How a call ended. */
export type Outcome = { isGranted: boolean; allowance: LeaseState } | "failed";

/**
 * Decides when a tab's leaseUpdates are sent, and sends those that have no check to ride with.
 *
 * An isolate has no life between requests, and work may outlive its request by only 30 s. So each job here is short,
 * and belongs to the request that gave rise to it: at most one renewal, and the wait for that lease's end.
 */
export class Reconciler {
  readonly #backend: Backend;
  readonly #host: Host;
  readonly #tabs: Tabs;

  constructor(backend: Backend, host: Host, tabs: Tabs) {
    this.#backend = backend;
    this.#host = host;
    this.#tabs = tabs;
  }

  /** Follows a grant from the tab: tells of an overdraft, and renews the lease ahead of need. */
  tend(tab: Tab, nowMs: number): void {
    if (!isCalling(tab, nowMs)) {
      const renewal = renewalIfDue(tab, nowMs);
      if (renewal || tab.untold > 0) this.#host.waitUntil(this.#deliver(tab, renewal));
    } else if (tab.untold > 0 && nowMs >= tab.gatheringUntilMs) {
      tab.gatheringUntilMs = nowMs + MAX_GATHER_MS;
      this.#host.waitUntil(this.#tellLater(tab));
    }
  }

  /** The statement that rides with checks of this cost. */
  open(tab: Tab, cost: number): Exchange {
    const nowMs = this.#host.now();
    const held = tab.lease.held(nowMs);
    // The checks must not be refused for the sake of permits that lie here.
    if (held > 0 && tab.word.room < cost) return this.#open(tab, cost, tab.handIn());
    const isWanted = held < cost && !isCalling(tab, nowMs) && tab.demand.wanted > 0;
    return this.#open(tab, cost, isWanted ? tab.renewal(nowMs) : undefined);
  }

  close(exchange: Exchange, outcome: Outcome): void {
    const { tab, statement } = exchange;
    const { renewal } = statement;
    this.#close(exchange, outcome);
    if (!renewal) return;
    this.#handInAtEnd(tab, renewal);
    // A burst's first lease was sized before most of the burst had come.
    if (tab.lease.held(this.#host.now()) > 0) this.tend(tab, this.#host.now());
  }

  /** Waits for the call that is away, if that may bring a lease. On a key that is known to be spent, none may. */
  async untilLent(tab: Tab): Promise<void> {
    const { call } = tab;
    if (!call || call.exchange.question.permits === call.exchange.cost) return;
    for (let waitedMs = 0; tab.call === call && waitedMs < MAX_POLLING_MS; waitedMs += POLL_MS)
      await sleep(this.#host, POLL_MS);
  }

  #open(tab: Tab, cost: number, renewal: Renewal | undefined): Exchange {
    const nowMs = this.#host.now();
    const exchange = tab.open(cost, renewal, nowMs);
    if (renewal || cost === 0) tab.call = { exchange, endsByMs: nowMs + LONGEST_CALL_MS };
    this.#tabs.keep(tab);
    return exchange;
  }

  #close(exchange: Exchange, outcome: Outcome): void {
    const { tab } = exchange;
    const nowMs = this.#host.now();
    if (tab.call?.exchange === exchange) tab.call = undefined;
    if (outcome === "failed") tab.fail(exchange, nowMs);
    else tab.close(exchange, outcome.allowance, outcome.isGranted, nowMs);
  }

  /** Sends a statement by itself, and tries again while an overdraft is owed. The fallback repeats a hand-in. */
  async #deliver(tab: Tab, first: Renewal | undefined): Promise<void> {
    for (let tries = 0; ; tries++) {
      const renewal = tries === 0 ? first : undefined;
      const exchange = this.#open(tab, 0, renewal);
      const outcome = await this.#send(exchange);
      this.#close(exchange, outcome);
      if (renewal?.wanted) this.#handInAtEnd(tab, renewal);
      const pauseMs = RETRY_PAUSES_MS[tries];
      if (outcome !== "failed" || pauseMs === undefined) return;
      await sleep(this.#host, pauseMs);
      if (tab.owed === 0) return;
    }
  }

  async #send({ tab, statement }: Exchange): Promise<Outcome> {
    try {
      const { leaseStates } = await ask(this.#backend, tab.check.key, {
        op: "updateLeases",
        leaseUpdates: [statement],
      });
      return { isGranted: false, allowance: leaseStates[0] as LeaseState };
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      return "failed";
    }
  }

  async #tellLater(tab: Tab): Promise<void> {
    for (let gatheredMs = 0; gatheredMs < MAX_GATHER_MS; gatheredMs += GATHER_STEP_MS) {
      await sleep(this.#host, GATHER_STEP_MS);
      if (tab.untold === 0 || !isCalling(tab, this.#host.now())) break;
    }
    const nowMs = this.#host.now();
    tab.gatheringUntilMs = 0;
    if (tab.untold > 0)
      await this.#deliver(tab, isCalling(tab, nowMs) ? undefined : renewalIfDue(tab, nowMs));
  }

  /** Hands in the lease that a renewal has left, when its term ends. A later renewal takes this duty over. */
  #handInAtEnd(tab: Tab, renewal: Renewal): void {
    if (!isLatest(tab, renewal)) return;
    const ended = sleep(this.#host, Math.max(0, tab.lease.endsAtMs - this.#host.now()));
    this.#host.waitUntil(
      ended.then(() => (isLatest(tab, renewal) ? this.#deliver(tab, tab.handIn()) : undefined)),
    );
  }
}

const isCalling = ({ call }: Tab, nowMs: number) => call !== undefined && nowMs < call.endsByMs;
const isLatest = ({ lease }: Tab, renewal: Renewal) => lease.isOut && lease.serial === renewal.serial;

/** A call that tells of an overdraft is made anyway, so it may as well bring a lease. */
function renewalIfDue(tab: Tab, nowMs: number): Renewal | undefined {
  const isDue = tab.demand.wanted > 0 && (tab.untold > 0 || tab.isDueForRenewal(nowMs));
  return isDue ? tab.renewal(nowMs) : undefined;
}
