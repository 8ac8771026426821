import { TopList } from "../../monitor/top-list.ts";
import type { LogEntry } from "../logs/entry.ts";
import { RecentCounts } from "./recent-counts.ts";
import { pathOf } from "./replayer.ts";

export const BURST_SPAN_MS = 10_000;
/** Counts are exact until this many different keys have been refused. Beyond that they may be a little low. */
const TRACKED = 10_000;
const LISTED = { keys: 10, paths: 3, pathCharacters: 200 };

export type ScoreReport = ReturnType<Score["report"]>;

/** A request may come under several keys, and counts once. */
class Requests {
  count = 0;
  #lastSerial = 0;

  add(serial: number): void {
    if (serial !== this.#lastSerial) this.count++;
    this.#lastSerial = serial;
  }
}

/** One refusal, as each score lists it. A line break parts the key from the path or the policy, as no key has one in it. */
export function refusalOf(serial: number, entry: LogEntry, key: string, policy: string, isShadow = false) {
  const onPath = `${key}\n${pathOf(entry).slice(0, LISTED.pathCharacters)}`;
  return { serial, key, onPath, byPolicy: `${key}\n${policy}`, isShadow };
}

/** How a policy, a rule or the whole site fared. A request that something else refused is neither allowed nor refused. */
export class Score {
  readonly allowed = new Requests();
  readonly refused = new Requests();
  /** Of those allowed, these were queued, and a shadow policy would have refused the next. */
  readonly waited = new Requests();
  readonly #wouldRefuse = new Requests();
  readonly #matched = new Requests();
  readonly #refusedKeys = new TopList(TRACKED);
  readonly #refusedPaths = new TopList(TRACKED);
  readonly #refusingPolicies = new TopList(TRACKED);
  /** Several policies may refuse one request under one key, and it is listed there once. */
  #listed: { serial?: number; keys: string[] } = { keys: [] };
  readonly #recent = new RecentCounts(BURST_SPAN_MS, 1000);
  /** The most requests that one key made within `BURST_SPAN_MS`, whether or not they were allowed. */
  #largestBurst: { key: string; count: number; endedAt: string } | null = null;

  /** `serial` tells one request from the next. */
  match(serial: number, key: string, atMs: number): void {
    const count = this.#recent.add(key, atMs);
    if (count > (this.#largestBurst?.count ?? 0))
      this.#largestBurst = { key, count, endedAt: new Date(atMs).toISOString() };
    this.#matched.add(serial);
  }

  /** Counts a refusal, and lists its key with the policy that made it. */
  refuse({ serial, key, onPath, byPolicy, isShadow }: ReturnType<typeof refusalOf>): void {
    (isShadow ? this.#wouldRefuse : this.refused).add(serial);
    this.#refusingPolicies.add(byPolicy);
    if (this.#listed.serial !== serial) this.#listed = { serial, keys: [] };
    if (this.#listed.keys.includes(key)) return;
    this.#listed.keys.push(key);
    this.#refusedKeys.add(key);
    this.#refusedPaths.add(onPath);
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
    return {
      matched: this.#matched.count,
      allowed: this.allowed.count,
      refused: this.refused.count,
      wouldRefuse: this.#wouldRefuse.count,
      waited: this.waited.count,
      topRefused,
      largestBurst: this.#largestBurst,
    };
  }
}
