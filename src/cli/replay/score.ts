import type { LogEntry } from "../logs/entry.ts";
import { RecentCounts } from "./recent-counts.ts";
import { Refusals, type RefusedKey } from "./refusals.ts";
import { pathOf } from "./replayer.ts";

export const BURST_SPAN_MS = 10_000;

/** How one policy or rule fared. A request that something else refused is neither allowed nor refused here. */
export interface ScoreReport {
  matched: number;
  allowed: number;
  refused: number;
  /** Of those allowed, the requests that a shadow policy would have refused. `topRefused` includes them. */
  wouldRefuse: number;
  /** Of those allowed, the requests that first waited in a queue. */
  waited: number;
  topRefused: RefusedKey[];
  /** The most requests that one key made within `BURST_SPAN_MS`, whether or not they were allowed. */
  largestBurst: { key: string; count: number; endedAt: string } | null;
}

/** Counts requests for one policy or rule. A request may reach it under several keys, and counts once. */
export class Score {
  readonly #counts = { matched: 0, allowed: 0, refused: 0, wouldRefuse: 0, waited: 0 };
  /** The last request that each count has taken in. */
  readonly #counted: Partial<Record<keyof ScoreReport, LogEntry>> = {};
  readonly #refusals = new Refusals();
  readonly #recent = new RecentCounts(BURST_SPAN_MS, 1000);
  #burst = { key: "", count: 0, atMs: 0 };

  match(entry: LogEntry, key: string): void {
    this.#countOnce("matched", entry);
    const count = this.#recent.add(key, entry.atMs);
    if (count > this.#burst.count) this.#burst = { key, count, atMs: entry.atMs };
  }

  allow(entry: LogEntry, hasWaited: boolean): void {
    this.#countOnce("allowed", entry);
    if (hasWaited) this.#countOnce("waited", entry);
  }

  refuse(entry: LogEntry, key: string, isShadow = false): void {
    if (this.#countOnce(isShadow ? "wouldRefuse" : "refused", entry)) this.#refusals.add(key, pathOf(entry));
  }

  report(): ScoreReport {
    const { key, count, atMs } = this.#burst;
    const largestBurst = count > 0 ? { key, count, endedAt: new Date(atMs).toISOString() } : null;
    return { ...this.#counts, topRefused: this.#refusals.top(), largestBurst };
  }

  #countOnce(name: "matched" | "allowed" | "refused" | "wouldRefuse" | "waited", entry: LogEntry): boolean {
    if (this.#counted[name] === entry) return false;
    this.#counted[name] = entry;
    this.#counts[name]++;
    return true;
  }
}
