import { isTable } from "../../config/values.ts";
import type { LogEntry, LoggedHeaders, Parsed, Skip } from "./entry.ts";
import { findHeader, readFields, textOf } from "./fields.ts";
import { readTimestampMs } from "./times.ts";

export const CADDY_FORMAT = "Caddy's JSON";
const FILTERED: Skip = {
  cause: "Caddy's log filter removed request>method or request>uri: keep both",
  shows: "unusable",
};

/** 2025/01/29 00:00:13.250, which Caddy calls wall time and writes in UTC by default. */
const WALL_TIME = /^(\d{4})\/(\d\d)\/(\d\d) ([\d:.]+)$/;
const MS_PER_UNIT: Record<string, number> = { ns: 1e-6, µs: 1e-3, us: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 3.6e6 };
const DURATION_PART = /(\d{1,12}(?:\.\d{1,9})?)(ns|µs|us|ms|s|m|h)/gy;
const MAX_WHOLE_SECONDS = 3600;
/** Caddy writes these with no value or as "REDACTED", unless it is told to log credentials. */
const CREDENTIALS = new Set(["cookie", "set-cookie", "authorization", "proxy-authorization"]);

/** Returns undefined for a record that is not Caddy's. */
export function parseCaddy(record: Record<string, unknown>): Parsed | undefined {
  const { ts, msg, request, resp_headers } = record;
  if (!(ts !== undefined && msg !== undefined) && !(isTable(request) && resp_headers)) return undefined;
  const logger = textOf(record.logger);
  // Errors and the reverse proxy's messages also describe a request, which has its own line besides.
  const isAccess = logger ? logger.startsWith("http.log.access") : msg === "handled request" || resp_headers;
  if (!isAccess || !isTable(request)) {
    // Many programs log JSON with a time and a message, so only the logger's name shows that the file is Caddy's.
    const shows = logger.startsWith("http.") ? "log" : undefined;
    return { cause: "a message of Caddy's other than an access log's", shows };
  }
  if (typeof request.method !== "string" || typeof request.uri !== "string") return FILTERED;

  const endMs = readTimestampMs(typeof ts === "string" ? ts.replace(WALL_TIME, "$1-$2-$3T$4Z") : ts);
  const durationMs = readDurationMs(record.duration);
  return readFields(CADDY_FORMAT, {
    atMs: endMs && endMs - (durationMs ?? 0),
    // `client_ip` differs from `remote_ip` only behind a proxy that Caddy was told to trust.
    address: request.client_ip || request.remote_ip || request.remote_addr,
    method: request.method,
    target: request.uri,
    host: request.host,
    user: textOf(record.user_id),
    status: record.status,
    durationMs,
    headers: isTable(request.headers) ? headersOf(request.headers, textOf(request.host)) : undefined,
    responseHeaders: isTable(resp_headers) ? headersOf(resp_headers) : undefined,
  });
}

/** Reads seconds, nanoseconds, or text such as "1m2.5s". */
function readDurationMs(value: unknown): number | undefined {
  if (typeof value === "string") {
    const parts = [...value.matchAll(DURATION_PART)];
    const partsMs = parts.map(([, amount, unit = ""]) => Number(amount) * (MS_PER_UNIT[unit] ?? 0));
    return parts.length > 0 ? partsMs.reduce((a, b) => a + b) : readDurationMs(Number.parseFloat(value));
  }
  if (typeof value !== "number" || !(value >= 0)) return undefined;
  // Caddy measures to the nanosecond, so a large number with no fraction is not one of seconds.
  return Number.isInteger(value) && value > MAX_WHOLE_SECONDS ? value / 1e6 : value * 1000;
}

/** One line cannot show whether a duration of 2 is in seconds or in milliseconds, but many different whole ones can. */
export function refuseMilliseconds(fileName: string, entries: LogEntry[]): void {
  const whole = entries.map(({ durationMs }) => durationMs ?? Number.NaN).filter((ms) => ms % 1000 === 0);
  if (whole.length < 0.9 * entries.length || new Set(whole).size < 8) return;
  throw new Error(
    `${fileName}: its durations are whole numbers, so they seem to be milliseconds, which would be read as seconds. Remove duration_format from Caddy's log settings, or convert this log: jq -c '.duration /= 1000'`,
  );
}

const headersOf = (headers: Record<string, unknown>, host?: string): LoggedHeaders => ({
  get(name) {
    const found = findHeader(headers, name);
    // Go's server takes these two out of the headers before Caddy sees them.
    if (found === undefined && name === "host") return host || undefined;
    if (found === undefined) return name === "transfer-encoding" ? undefined : null;
    const values = [found].flat();
    if (values.length === 0 || values.some((value) => typeof value !== "string")) return undefined;
    if (CREDENTIALS.has(name) && (values[0] === "REDACTED" || values[0] === "")) return undefined;
    return values.join(name === "cookie" ? "; " : ", ");
  },
});
