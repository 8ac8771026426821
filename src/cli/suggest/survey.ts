import * as v from "valibot";
import { method } from "../../config/method.ts";
import { TopList } from "../../monitor/top-list.ts";
import { RecentCounts } from "../replay/recent-counts.ts";
import { detached, type Hit } from "./hits.ts";

const MINUTE_MS = 60_000;
export const QUARTER_MINUTES = 15;
const overQuarter = () => new RecentCounts(QUARTER_MINUTES * MINUTE_MS, MINUTE_MS);

const MAX_SUSPECTS = 50;
const MAX_ROUTE_CHARACTERS = 200;
/** An address with this many user agents is taken to stand for many people. */
export const CROWD_AGENTS = 10;

export const isRead = (route: string) => route.startsWith("GET ");
/** One address has to ask this often in a quarter of an hour to be hammering. Reloading is more usual than posting. */
export const hammeringFrom = (route: string) => (isRead(route) ? 150 : 30);

/** The first reading of a log finds the routes that some address hammers. Following every route would take too much memory. */
export class Suspects {
  readonly #recent = overQuarter();
  readonly #routes = new TopList(20 * MAX_SUSPECTS);

  count({ entry, client, route }: Hit): void {
    if (route.length > MAX_ROUTE_CHARACTERS) return;
    const count = this.#recent.add(`${client.group} ${route}`, entry.atMs);
    // A method that no rule can name, such as CONNECT, never reaches a Worker.
    if (count >= hammeringFrom(route) && v.is(method, entry.method)) this.#routes.add(detached(route));
  }

  get routes(): string[] {
    return this.#routes.top(MAX_SUSPECTS).map(([route]) => route);
  }
}

/** One address, and the most requests that it made in a minute and in a quarter of an hour. */
export interface Visitor {
  requests: number;
  minutePeak: number;
  quarterPeak: number;
  agents: string[];
}

/** The second reading measures each address: on the whole site, and on each suspect route. */
export class Survey {
  readonly visitors = new Map<string, Visitor>();
  /** For each suspect route, each address's most requests in a quarter of an hour. */
  readonly routePeaks: Map<string, Map<string, number>>;
  readonly #minute = new RecentCounts(MINUTE_MS, 5000);
  readonly #quarter = overQuarter();
  readonly #routeQuarter = overQuarter();

  constructor(suspects: string[]) {
    this.routePeaks = new Map(suspects.map((route) => [route, new Map()]));
  }

  count({ entry: { atMs, headers }, client: { group }, route }: Hit): void {
    let visitor = this.visitors.get(group);
    if (!visitor) {
      visitor = { requests: 0, minutePeak: 0, quarterPeak: 0, agents: [] };
      this.visitors.set(detached(group), visitor);
    }
    visitor.requests++;
    visitor.minutePeak = Math.max(visitor.minutePeak, this.#minute.add(group, atMs));
    visitor.quarterPeak = Math.max(visitor.quarterPeak, this.#quarter.add(group, atMs));
    const agent = visitor.agents.length < CROWD_AGENTS && headers.get("user-agent");
    if (agent && !visitor.agents.includes(agent)) visitor.agents.push(detached(agent));

    const peaks = this.routePeaks.get(route);
    if (!peaks) return;
    const count = this.#routeQuarter.add(`${group} ${route}`, atMs);
    if (count > (peaks.get(group) ?? 0)) peaks.set(detached(group), count);
  }
}
