import type { Network } from "../../rules/request.ts";

/** One request, as a log of any format tells it. A field is absent if the log does not record it. */
export interface LogEntry {
  /** When the request arrived, as nearly as the log can tell. */
  atMs: number;
  /** The visitor's address, with no port and no brackets. */
  address: string;
  method: string;
  /** The path and the query as the visitor sent them. This starts with "/", or is the "*" of `OPTIONS *`. */
  target: string;
  /** The host name, with no port. */
  host?: string;
  /** The name that the request gave the server, as in HTTP Basic. It may be logged even if the password was wrong. */
  user?: string;
  status?: number;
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

/** What one line turned out to be. */
export type Parsed = { format: string; entry: LogEntry } | Skip;

/** Why a line gives no entry. A cause never quotes the line, so that there are few causes however long the log. */
export interface Skip {
  cause: string;
  /** What the line shows of its file, if anything: that it is an access log, or one that was set up to be of no use. */
  shows?: "log" | "unusable";
}
