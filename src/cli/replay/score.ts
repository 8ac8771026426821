import { TopList } from "../../monitor/top-list.ts";
import type { LogEntry } from "../logs/entry.ts";
import { RecentCounts } from "./recent-counts.ts";
import { pathOf } from "./replayer.ts";

export const BURST_SPAN_MS = 10_000;
/** Counts are exact until this many different keys have been refused. Beyond that they may be a little low. */
const TRACKED = 10_000;
const LISTED = { keys: 10, paths: 3, pathCharacters: 200 };

export type ScoreReport = ReturnType<Score["report"]>;
/** Of those allowed, `wouldRefuse` are the requests that a shadow policy would have refused, and `waited` were queued. */
type Count = "matched" | "allowed" | "refused" | "wouldRefuse" | "waited";

/** How a policy, a rule or the whole site fared. A request that something else refused is neither allowed nor refused. */
export class Score {
  readonly #counts: Record<Count, number> = { matched: 0, allowed: 0, refused: 0, wouldRefuse: 0, waited: 0 };
  /** The last request that each count has taken in. A request may come under several keys, and counts once. */
  readonly #counted: Partial<Record<Count, LogEntry>> = {};
  readonly #refusedKeys = new TopList(TRACKED);
  /** The names in these two are a key and a path or a policy, with a line break between them, which no key has in it. */
  readonly #refusedPaths = new TopList(TRACKED);
  readonly #refusingPolicies = new TopList(TRACKED);
  /** Several policies may refuse one request under one key, and it is listed there once. */
  #listed: { entry?: LogEntry; keys: string[] } = { keys: [] };
  readonly #recent = new RecentCounts(BURST_SPAN_MS, 1000);
  /** The most requests that one key made within `BURST_SPAN_MS`, whether or not they were allowed. */
  #largestBurst: { key: string; count: number; endedAt: string } | null = null;

  add(name: Count, entry: LogEntry, key: string): void {
    const count = name === "matched" ? this.#recent.add(key, entry.atMs) : 0;
    if (count > (this.#largestBurst?.count ?? 0))
      this.#largestBurst = { key, count, endedAt: new Date(entry.atMs).toISOString() };
    if (this.#counted[name] === entry) return;
    this.#counted[name] = entry;
    this.#counts[name]++;
  }

  /** Counts a refusal, and lists its key with the policy that made it. */
  refuse(name: "refused" | "wouldRefuse", entry: LogEntry, key: string, policy: string): void {
    this.add(name, entry, key);
    this.#refusingPolicies.add(`${key}\n${policy}`);
    if (this.#listed.entry !== entry) this.#listed = { entry, keys: [] };
    if (this.#listed.keys.includes(key)) return;
    this.#listed.keys.push(key);
    this.#refusedKeys.add(key);
    this.#refusedPaths.add(`${key}\n${pathOf(entry).slice(0, LISTED.pathCharacters)}`);
  }

  report() {
    const [paths, policies] = [this.#refusedPaths.top(TRACKED), this.#refusingPolicies.top(TRACKED)];
    const topRefused = this.#refusedKeys.top(LISTED.keys).map(([key, count]) => {
      const ofKey = (ranking: typeof paths) =>
        ranking.flatMap(([name, count]) =>
          name.startsWith(`${key}\n`) ? { name: name.slice(key.length + 1), count } : [],
        );
      return {
        key,
        count,
        policies: ofKey(policies),
        paths: ofKey(paths)
          .slice(0, LISTED.paths)
          .map(({ name, count }) => ({ path: name, count })),
      };
    });
    return { ...this.#counts, topRefused, largestBurst: this.#largestBurst };
  }
}
