import type { Config } from "../../config/config.ts";
import { TopList } from "../../monitor/top-list.ts";
import { isOwnPath } from "../../paths.ts";
import { AddressSet, readRange } from "../../rules/address.ts";
import { canonicalPath, canonicalText } from "../../rules/canonical-path.ts";
import { type Visitor, visitorOf } from "../../rules/visitor.ts";
import type { LogEntry } from "../logs/entry.ts";
import type { Logs } from "../logs/read-logs.ts";
import { EntryHeaders } from "../replay/logged-request.ts";
import { Middlemen } from "../replay/middlemen.ts";
import { pathOf } from "../replay/replayer.ts";
import { findCrawl, PageSample } from "./crawl.ts";
import { WIKI_LOGIN } from "./editors.ts";
import { isPage, wasSentHere } from "./pages.ts";
import { People } from "./people.ts";
import { BusyCounts, detached, Peaks } from "./tallies.ts";

export const QUARTER_MINUTES = 15;
const overQuarter = () => new BusyCounts(QUARTER_MINUTES * 60_000, 60_000);
const MAX_SUSPECTS = 50;
const MAX_ENDPOINT_CHARACTERS = 200;
const MAX_PEAKS = { ofSite: 40_000, ofEndpoint: 10_000 };

/** An endpoint is a method, a space and a canonical path. That of a wiki's login has its parameter after the method. */
function endpointOf(entry: LogEntry): string {
  // A rule for GET covers HEAD too.
  const method = entry.method === "HEAD" ? "GET" : entry.method;
  const login = method === "POST" && WIKI_LOGIN.exec(entry.target)?.[1];
  return `${method}${login ? `?${canonicalText(login)}` : ""} ${canonicalPath(pathOf(entry))}`;
}

export function readEndpoint(endpoint: string) {
  const [front = "", path = ""] = endpoint.split(/ (.*)/s);
  const [method = "", parameter] = front.split("?");
  return { method, path, parameter, label: `${method} ${path}${parameter ? `?${parameter}` : ""}` };
}

export const isRead = (endpoint: string) => endpoint.startsWith("GET ");
/** One address has to ask this often in a quarter of an hour to be hammering. Reloading is more usual than posting. */
export const hammeringFrom = (endpoint: string) => (isRead(endpoint) ? 150 : 30);

export type Survey = Awaited<ReturnType<typeof survey>>;

/**
 * The first reading measures each address on the whole site, and finds the readers, the editors and the endpoints that
 * some address hammers. The second measures each address on those, and compares readers' pages with strangers'.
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
        if (!listed.has(visitor.address)) count(entry, visitor, endpointOf(entry));
      }
    }
    return reading;
  }

  const people = new People();
  const middlemen = new Middlemen(settings);
  const suspects = new TopList(20 * MAX_SUSPECTS);
  /** Each address's most requests in a minute, and in a quarter of an hour. */
  const peaks = { minute: new Peaks(MAX_PEAKS.ofSite), quarter: new Peaks(MAX_PEAKS.ofSite) };
  const [minute, quarter, onAny] = [new BusyCounts(60_000, 5000), overQuarter(), overQuarter()];
  let [firstMs, lastMs] = [Infinity, -Infinity];
  const reading = await scan("1 of 3, measuring visitors", (entry, visitor, endpoint) => {
    const { group } = visitor;
    const { atMs } = entry;
    firstMs = Math.min(firstMs, atMs);
    lastMs = Math.max(lastMs, atMs);
    middlemen.count(visitor, entry);
    const inQuarter = quarter.add(group, atMs);
    people.count(entry, pathOf(entry), group, inQuarter);
    peaks.quarter.reach(group, inQuarter);
    peaks.minute.reach(group, minute.add(group, atMs));

    if (endpoint.length > MAX_ENDPOINT_CHARACTERS) return;
    if (onAny.add(`${group} ${endpoint}`, atMs) >= hammeringFrom(endpoint)) suspects.add(detached(endpoint));
  });

  /** For each suspect endpoint, each address's most requests in a quarter of an hour. */
  const endpoints = new Map(
    suspects.top(MAX_SUSPECTS).map(([name]) => [name, new Peaks(MAX_PEAKS.ofEndpoint)]),
  );
  const onSuspect = overQuarter();
  const [ofReaders, ofStrangers] = [new PageSample(), new PageSample()];
  await scan("2 of 3, measuring paths", (entry, { group }, endpoint) => {
    const { target, atMs } = entry;
    endpoints.get(endpoint)?.reach(group, onSuspect.add(`${group} ${endpoint}`, atMs));
    if (!isPage(entry, pathOf(entry))) return;
    const sample = people.readers.has(group) || wasSentHere(entry) ? ofReaders : ofStrangers;
    sample.add({ address: detached(group), target: detached(target), atMs });
  });

  const crawl = findCrawl(ofStrangers, ofReaders);
  return {
    reading,
    spanMs: lastMs - firstMs,
    people,
    peaks,
    endpoints,
    crawl,
    middlemen: middlemen.warnings(),
  };
}
