import type { Config } from "../../config/config.ts";
import { isOwnPath } from "../../paths.ts";
import { canonicalPath } from "../../rules/canonical-path.ts";
import { type Visitor, visitorOf } from "../../rules/visitor.ts";
import type { LogEntry } from "../logs/entry.ts";
import { LoggedRequest } from "../replay/logged-request.ts";
import { pathOf } from "../replay/replayer.ts";

/** A request, with who sent it and where to in the spellings that rules use. */
export interface Hit {
  entry: LogEntry;
  client: Visitor;
  /** The method and the canonical path, with a space between them. */
  route: string;
}

export function routeOf(entry: LogEntry): string {
  // A rule for GET covers HEAD too.
  return `${entry.method === "HEAD" ? "GET" : entry.method} ${canonicalPath(pathOf(entry))}`;
}

/** Calls `onHit` for each request that a counting rule would meet. */
export async function forEachHit(
  batches: AsyncIterable<LogEntry[]>,
  settings: Config["settings"],
  onHit: (hit: Hit) => void,
): Promise<void> {
  for await (const batch of batches) {
    for (const entry of batch) {
      // Apache sends `OPTIONS *` to itself.
      if (entry.target === "*" || isOwnPath(pathOf(entry))) continue;
      const client = visitorOf(new LoggedRequest(entry).headers, settings);
      if (settings.allow.has(client.address) || settings.deny.has(client.address)) continue;
      onHit({ entry, client, route: routeOf(entry) });
    }
  }
}

/** A piece of a string keeps the whole in memory, which for a log is a large chunk. This copies the piece. */
export const detached = (text: string) => Buffer.from(text).toString();
