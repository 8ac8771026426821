import { TopList } from "../../monitor/top-list.ts";
import type { Outcome } from "../replay/replayer.ts";
import { detached } from "./survey.ts";

const LISTED = 10;
const TRACKED_STATUSES = 20;

/** What one proposed policy does in a replay of the log. */
export class Effect {
  readonly #counts = { requests: 0, refused: 0 };
  readonly #addresses = new Map<string, { refused: number; statuses: TopList; userAgent: string | null }>();

  count({ entry, route }: Outcome, isRefused: boolean): void {
    this.#counts.requests++;
    if (!isRefused) return;
    this.#counts.refused++;
    let known = this.#addresses.get(route.visitor.group);
    if (!known) {
      const userAgent = detached(entry.headers.get("user-agent") ?? "") || null;
      known = { refused: 0, statuses: new TopList(TRACKED_STATUSES), userAgent };
      this.#addresses.set(detached(route.visitor.group), known);
    }
    known.refused++;
    if (entry.status !== undefined) known.statuses.add(String(entry.status));
  }

  report() {
    const ranking = [...this.#addresses].sort(([, a], [, b]) => b.refused - a.refused);
    const topRefused = ranking.slice(0, LISTED).map(([address, { refused, statuses, userAgent }]) => {
      // The status that most of these requests had in the log helps to tell an attack from a site's own calls.
      return { address, refused, status: statuses.top(1)[0]?.[0] ?? null, userAgent };
    });
    return { ...this.#counts, refusedAddresses: ranking.length, topRefused };
  }
}
