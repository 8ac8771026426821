import type { LogEntry, LoggedHeaders } from "./entry.ts";
import { asObject, asText, findHeader, type JsonObject } from "./json-fields.ts";
import {
  NO_ADDRESS,
  NO_TIME,
  type Parsed,
  type Skip,
  UNRECORDED_HEADERS,
  UNRECORDED_NETWORK,
} from "./parsed.ts";
import { readAddress, readAmount, readHost, readStatus, readTarget } from "./request-parts.ts";
import { readTimestampMs, readWallTimeMs, wholeMs } from "./times.ts";

export const CADDY_FORMAT = "Caddy's JSON";
const OTHER_MESSAGE: Skip = { cause: "a message of Caddy's other than an access log's", suggests: "log" };
/** Many programs log JSON with a level and a message, so such a line does not show that the file is Caddy's. */
const SOME_MESSAGE: Skip = { ...OTHER_MESSAGE, suggests: "unknown" };
const FILTERED: Skip = {
  cause: "Caddy's log filter removed request>method or request>uri: keep both",
  suggests: "unusable",
};

const MS_PER_UNIT: Record<string, number> = { ns: 1e-6, µs: 1e-3, us: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 3.6e6 };
const DURATION_PART = /(\d{1,12}(?:\.\d{1,9})?)(ns|µs|us|ms|s|m|h)/gy;
const MAX_WHOLE_SECONDS = 3600;
/** Caddy writes these with no value or as "REDACTED", unless it is told to log credentials. */
const CREDENTIALS = new Set(["cookie", "set-cookie", "authorization", "proxy-authorization"]);

export function isCaddy(record: JsonObject): boolean {
  return (
    ("ts" in record && "msg" in record) ||
    (asObject(record.request) !== undefined && "resp_headers" in record)
  );
}

export function parseCaddy(record: JsonObject): Parsed {
  const request = asObject(record.request);
  const logger = asText(record.logger);
  // Errors and the reverse proxy's messages also describe a request, which has its own line besides.
  const isAccess =
    logger?.startsWith("http.log.access") ?? (record.msg === "handled request" || "resp_headers" in record);
  if (!request || !isAccess) return logger?.startsWith("http.") ? OTHER_MESSAGE : SOME_MESSAGE;

  const endMs = readTimestampMs(record.ts) ?? readWallTimeMs(record.ts);
  if (endMs === undefined) return NO_TIME;
  const { method, uri } = request;
  if (typeof method !== "string" || typeof uri !== "string") return FILTERED;
  const target = readTarget(method, uri);
  if ("cause" in target) return target;
  // `client_ip` differs from `remote_ip` only behind a proxy that Caddy was told to trust.
  const address = readAddress(asText(request.client_ip || request.remote_ip || request.remote_addr) ?? "");
  if (address === undefined) return NO_ADDRESS;

  const durationMs = readDurationMs(record.duration);
  const atMs = wholeMs(endMs - (durationMs ?? 0));
  if (!(atMs >= 0)) return NO_TIME;
  const host = asText(request.host);
  return {
    format: CADDY_FORMAT,
    entry: {
      atMs,
      address,
      method,
      target: target.target,
      host: target.host ?? readHost(host ?? ""),
      status: readStatus(record.status),
      responseBytes: readAmount(record.size),
      durationMs,
      headers: headersIn(request.headers, host),
      responseHeaders: headersIn(record.resp_headers),
      network: UNRECORDED_NETWORK,
    },
  };
}

/** Reads seconds, nanoseconds, or text such as "1m2.5s". */
function readDurationMs(value: unknown): number | undefined {
  if (typeof value === "string") {
    const parts = [...value.matchAll(DURATION_PART)];
    if (parts.length === 0) return readDurationMs(Number.parseFloat(value));
    return parts.reduce(
      (sumMs, [, amount, unit = ""]) => sumMs + Number(amount) * (MS_PER_UNIT[unit] ?? 0),
      0,
    );
  }
  if (typeof value !== "number" || !(value >= 0)) return undefined;
  // Caddy measures to the nanosecond, so a large number with no fraction is not one of seconds.
  return Number.isInteger(value) && value > MAX_WHOLE_SECONDS ? value / 1e6 : value * 1000;
}

export const IN_MILLISECONDS =
  "its durations are whole numbers, so they seem to be milliseconds, which would be read as seconds. Remove duration_format from Caddy's log settings, or convert this log: jq -c '.duration /= 1000'";

/** One line cannot show whether a duration of 2 is in seconds or in milliseconds, but many different whole ones can. */
export function seemInMilliseconds(entries: LogEntry[]): boolean {
  const whole = entries.map(({ durationMs }) => durationMs ?? Number.NaN).filter((ms) => ms % 1000 === 0);
  return whole.length >= 0.9 * entries.length && new Set(whole).size >= 8;
}

function headersIn(value: unknown, host?: string): LoggedHeaders {
  const headers = asObject(value);
  return headers ? new CaddyHeaders(headers, host) : UNRECORDED_HEADERS;
}

class CaddyHeaders implements LoggedHeaders {
  readonly #headers: JsonObject;
  readonly #host: string | undefined;

  constructor(headers: JsonObject, host: string | undefined) {
    this.#headers = headers;
    this.#host = host;
  }

  get(name: string): string | null | undefined {
    const found = findHeader(this.#headers, name);
    if (found === undefined) {
      // Go's server takes these two out of the headers before Caddy sees them.
      if (name === "host") return this.#host;
      return name === "transfer-encoding" ? undefined : null;
    }
    const values = [found].flat();
    if (values.length === 0 || values.some((value) => typeof value !== "string")) return undefined;
    if (CREDENTIALS.has(name) && (values[0] === "REDACTED" || values[0] === "")) return undefined;
    return values.join(name === "cookie" ? "; " : ", ");
  }
}
