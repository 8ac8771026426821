import type { LoggedHeaders, Parsed, Skip } from "./entry.ts";
import { findHeader, readFields, textOf } from "./fields.ts";
import { readTimestampMs } from "./times.ts";

const DROPPED: Skip = {
  cause: "Traefik's log must keep ClientHost, StartUTC, RequestMethod and RequestPath",
  shows: "unusable",
};

/** Returns undefined for a record that is not Traefik's. */
export function parseTraefik(record: Record<string, unknown>): Parsed | undefined {
  const { RequestMethod: method, RequestPath: target, Duration } = record;
  if (method === undefined && target === undefined) return undefined;
  // `ClientHost` differs from `ClientAddr` only behind a proxy that Traefik was told to trust.
  const address = record.ClientHost ?? record.ClientAddr;
  const time = record.StartUTC ?? record.StartLocal;
  if ([method, target, address, time].includes(undefined)) return DROPPED;
  return readFields("Traefik's JSON", {
    atMs: readTimestampMs(time),
    address,
    method,
    target,
    host: record.RequestHost ?? record.RequestAddr,
    user: textOf(record.ClientUsername),
    status: record.DownstreamStatus,
    durationMs: Number(Duration) >= 0 ? Number(Duration) / 1e6 : undefined,
    headers: headersOf(record, "request_"),
    responseHeaders: headersOf(record, "downstream_"),
  });
}

/** Traefik logs only the headers that it is told to keep, so one that is missing may have been sent. */
const headersOf = (record: Record<string, unknown>, prefix: string): LoggedHeaders => ({
  get(name) {
    const value = findHeader(record, prefix + name);
    return typeof value === "string" && value !== "REDACTED" ? value : undefined;
  },
});
