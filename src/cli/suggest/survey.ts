import type { Config } from "../../config/config.ts";
import { TopList } from "../../monitor/top-list.ts";
import { isOwnPath } from "../../paths.ts";
import { AddressSet, readRange } from "../../rules/address.ts";
import { canonicalPath } from "../../rules/canonical-path.ts";
import { type Visitor, visitorOf } from "../../rules/visitor.ts";
import type { LogEntry } from "../logs/entry.ts";
import type { Logs } from "../logs/read-logs.ts";
import { EntryHeaders } from "../replay/logged-request.ts";
import { Middlemen } from "../replay/middlemen.ts";
import { RecentCounts } from "../replay/recent-counts.ts";
import { pathOf } from "../replay/replayer.ts";

export const QUARTER_MINUTES = 15;
const overQuarter = () => new RecentCounts(QUARTER_MINUTES * 60_000, 60_000);
const MAX_SUSPECTS = 50;
const MAX_ENDPOINT_CHARACTERS = 200;
/** An address with this many user agents is taken to stand for many people. */
export const CROWD_AGENTS = 10;

/** An endpoint of the site is a method and a canonical path, with a space between them. */
export const isRead = (endpoint: string) => endpoint.startsWith("GET ");
/** One address has to ask this often in a quarter of an hour to be hammering. Reloading is more usual than posting. */
export const hammeringFrom = (endpoint: string) => (isRead(endpoint) ? 150 : 30);
/** A piece of a string keeps the whole in memory, which for a log is a large chunk. This copies the piece. */
export const detached = (text: string) => Buffer.from(text).toString();

/** What one address did. Its peaks are the most requests that it made in a minute and in a quarter of an hour. */
export type Traffic = { requests: number; minutePeak: number; quarterPeak: number; agents: string[] };

/**
 * Measures each address on the whole site, and in a second reading on each endpoint that some address hammers.
 * Following every endpoint would take too much memory.
 */
export async function survey(read: (doing: string) => Logs, settings: Config["settings"]) {
  const listed = new AddressSet(Object.values(settings.statedLists).flat().map(readRange));

  /** Calls `count` for each request that a counting rule would meet. */
  async function scan(doing: string, count: (entry: LogEntry, visitor: Visitor, endpoint: string) => void) {
    const { reading, batches } = read(doing);
    for await (const batch of batches) {
      for (const entry of batch) {
        // Apache sends `OPTIONS *` to itself.
        if (entry.target === "*" || isOwnPath(pathOf(entry))) continue;
        const visitor = visitorOf(new EntryHeaders(entry), settings);
        if (listed.has(visitor.address)) continue;
        // A rule for GET covers HEAD too.
        const method = entry.method === "HEAD" ? "GET" : entry.method;
        count(entry, visitor, `${method} ${canonicalPath(pathOf(entry))}`);
      }
    }
    return reading;
  }

  const visitors = new Map<string, Traffic>();
  const middlemen = new Middlemen(settings);
  const suspects = new TopList(20 * MAX_SUSPECTS);
  const [minute, quarter, onAny] = [new RecentCounts(60_000, 5000), overQuarter(), overQuarter()];
  const reading = await scan("1 of 3, measuring visitors", (entry, visitor, endpoint) => {
    const { group } = visitor;
    middlemen.count(visitor, entry);
    const traffic: Traffic = visitors.get(group) ?? {
      requests: 0,
      minutePeak: 0,
      quarterPeak: 0,
      agents: [],
    };
    if (traffic.requests++ === 0) visitors.set(detached(group), traffic);
    traffic.minutePeak = Math.max(traffic.minutePeak, minute.add(group, entry.atMs));
    traffic.quarterPeak = Math.max(traffic.quarterPeak, quarter.add(group, entry.atMs));
    const agent = traffic.agents.length < CROWD_AGENTS && entry.headers.get("user-agent");
    if (agent && !traffic.agents.includes(agent)) traffic.agents.push(detached(agent));

    if (endpoint.length > MAX_ENDPOINT_CHARACTERS) return;
    const isHammered = onAny.add(`${group} ${endpoint}`, entry.atMs) >= hammeringFrom(endpoint);
    if (isHammered) suspects.add(detached(endpoint));
  });

  /** For each suspect endpoint, each address's most requests in a quarter of an hour. */
  const endpoints = new Map(suspects.top(MAX_SUSPECTS).map(([name]) => [name, new Map<string, number>()]));
  const onSuspect = overQuarter();
  await scan("2 of 3, measuring busy paths", ({ atMs }, { group }, endpoint) => {
    const peaks = endpoints.get(endpoint);
    const count = peaks ? onSuspect.add(`${group} ${endpoint}`, atMs) : 0;
    if (count > (peaks?.get(group) ?? 0)) peaks?.set(detached(group), count);
  });
  return { reading, visitors, endpoints, middlemen: middlemen.warnings() };
}
