import { TopList } from "../../monitor/top-list.ts";
import type { Outcome } from "../replay/replayer.ts";
import { detached } from "./hits.ts";

const LISTED = 10;
const TRACKED_STATUSES = 20;

export interface RefusedAddress {
  address: string;
  refused: number;
  /** The status that most of these requests had in the log. It helps to tell an attack from a site's own calls. */
  status: string | null;
  userAgent: string | null;
}

/** What one proposed policy does in a replay of the log. */
export class Effect {
  #requests = 0;
  #refused = 0;
  readonly #policy: string;
  readonly #addresses = new Map<string, { refused: number; statuses: TopList; userAgent: string | null }>();

  constructor(policy: string) {
    this.#policy = policy;
  }

  count({ entry, plan, decisions }: Outcome): void {
    const limit =
      plan.outcome === "forward" && plan.limits.find(({ policy }) => policy.name === this.#policy);
    if (!limit) return;
    this.#requests++;
    if (!decisions.get(limit.check)?.reason) return;
    this.#refused++;
    let known = this.#addresses.get(plan.client.group);
    if (!known) {
      const agent = entry.headers.get("user-agent");
      known = {
        refused: 0,
        statuses: new TopList(TRACKED_STATUSES),
        userAgent: agent ? detached(agent) : null,
      };
      this.#addresses.set(detached(plan.client.group), known);
    }
    known.refused++;
    if (entry.status !== undefined) known.statuses.add(String(entry.status));
  }

  report() {
    const topRefused = [...this.#addresses]
      .sort(([, a], [, b]) => b.refused - a.refused)
      .slice(0, LISTED)
      .map(([address, { refused, statuses, userAgent }]): RefusedAddress => {
        return { address, refused, status: statuses.top(1)[0]?.[0] ?? null, userAgent };
      });
    return {
      requests: this.#requests,
      refused: this.#refused,
      refusedAddresses: this.#addresses.size,
      topRefused,
    };
  }
}
