import type { LogEntry, LoggedHeaders } from "./entry.ts";

/** What one line turned out to be. */
export type Parsed = { format: string; entry: LogEntry } | Skip;

/** Why a line gives no entry. A cause never quotes the line, so that there are few causes however long the log. */
export interface Skip {
  cause: string;
  /**
   * What the line says of its file: that it is an access log ("log"), that it is one but was set up so that no line may
   * be of use ("unusable"), or nothing ("unknown").
   */
  suggests: "log" | "unusable" | "unknown";
}

export const UNKNOWN_LINE: Skip = { cause: "not in the format of an access log", suggests: "unknown" };
export const CUT_SHORT: Skip = { cause: "cut short or damaged", suggests: "unknown" };
export const NOT_HTTP: Skip = {
  cause: "not an HTTP request, such as TLS sent to a plain port",
  suggests: "log",
};
export const NO_TIME: Skip = {
  cause: "the time is impossible, lacks its UTC offset, or is in an unknown format",
  suggests: "unusable",
};
export const NO_ADDRESS: Skip = {
  cause: "no IP address where the client's belongs (if it is a host name, log addresses: %a in Apache)",
  suggests: "unusable",
};

export const UNRECORDED_HEADERS: LoggedHeaders = { get: () => undefined };
export const UNRECORDED_NETWORK = Object.freeze({});
