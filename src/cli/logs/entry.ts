import type { Network } from "../../rules/visit.ts";

/** One request, as a log of any format tells it. A field is absent if the log does not record it. */
export interface LogEntry {
  /** When the request arrived, as nearly as the log can tell. */
  atMs: number;
  /** The client's address, with no port and no brackets. */
  address: string;
  method: string;
  /** The path and the query as the client sent them. This starts with "/", or is the "*" of `OPTIONS *`. */
  target: string;
  /** The host name, with no port. */
  host?: string;
  status?: number;
  /** The size of the response's body. */
  responseBytes?: number;
  /** How long the answer took. */
  durationMs?: number;
  headers: LoggedHeaders;
  responseHeaders: LoggedHeaders;
  network: Network;
}

/** The headers that a log records. Most logs record only a few, and one that is not recorded is not thereby absent. */
export interface LoggedHeaders {
  /** Takes a name in lower case. Returns null if the header was not sent, and undefined if the log cannot tell. */
  get(name: string): string | null | undefined;
}
