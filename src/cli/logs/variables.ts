import type { LoggedHeaders, Parsed, Skip } from "./entry.ts";
import { NO_TIME, NOT_HTTP, readFields, textOf } from "./fields.ts";
import { readTimestampMs } from "./times.ts";

/**
 * One line's values, under nginx's names for them. What nginx has no name for has one of Weir's:
 *
 *     start_time                     when the request came. nginx's own times say when it ended
 *     date or start_date, clock      a time in parts, perhaps with `fraction` and `zone`
 *     request_ms, request_us         the duration in other units
 *     time_taken                     the duration in seconds if it has a fraction, and otherwise in milliseconds
 *     remote_host                    the address, unless the server looks names up
 */
export type Variables = Record<string, unknown>;

const NO_REQUEST: Skip = { cause: "the connection ended before a request came", shows: "log" };
/** HTTP/0.9 names no version, and has only GET. */
const REQUEST_LINE = /^([^ ]*) (.*) HTTP\/\d(?:\.\d)?$|^GET ([^ ]*)$/s;

const addressIn = (line: Variables) =>
  line.remote_addr ??
  line.remote_host ??
  line.http_cf_connecting_ip ??
  line.http_x_real_ip ??
  line.proxy_add_x_forwarded_for ??
  line.http_x_forwarded_for;
const pathIn = (line: Variables) => line.request_uri ?? line.uri;
/** The last three are no variables of nginx's, but are what people call the time in JSON. */
const timeIn = (line: Variables) =>
  line.start_time ??
  line.msec ??
  line.time_iso8601 ??
  line.time_local ??
  joinedTimeIn(line) ??
  line.time ??
  line.timestamp ??
  line["@timestamp"];

function joinedTimeIn({ start_date, date = start_date, clock, fraction, zone = "Z" }: Variables) {
  return date && clock && `${date}T${clock}${fraction ? `.${fraction}` : ""}${zone}`;
}

/** Names what a request cannot do without, if lines such as this one lack it. */
export function lackingIn(line: Variables): string | undefined {
  if (addressIn(line) === undefined) return "the visitor's address, such as $remote_addr or %a";
  if (timeIn(line) === undefined) return "the time, such as $time_local or %t";
  const hasRequest = line.request !== undefined || ((line.request_method ?? line.method) && pathIn(line));
  return hasRequest ? undefined : "the method and the target, such as $request or %r";
}

export function readVariables(format: string, line: Variables, headers?: LoggedHeaders): Parsed {
  const durationMs = durationMsIn(line);
  const atMs = arrivalMsIn(line, durationMs);
  if (atMs === undefined) return NO_TIME;
  const { request: whole } = line;
  const request = typeof whole === "string" ? REQUEST_LINE.exec(whole) : null;
  const method = request ? (request[1] ?? "GET") : (line.request_method ?? line.method);
  if (whole === "-" || whole === "") return NO_REQUEST;
  if (!request && method === undefined) return NOT_HTTP;
  return readFields(format, {
    atMs,
    address: addressIn(line),
    method,
    target: request ? (request[2]?.trim() ?? request[3]) : targetIn(line),
    host: line.host ?? line.http_host ?? line.server_name,
    user: textOf(line.remote_user),
    status: line.status,
    durationMs,
    headers: headers ?? new VariableHeaders(line),
    responseHeaders: new VariableHeaders(line, RESPONSE_VARIABLES),
  });
}

/** In JSON, people also put the target alone under `request`. */
function targetIn(line: Variables): string {
  const path = textOf(pathIn(line) ?? line.request);
  const query = textOf(line.args ?? line.query_string).replace(/^\?|^-$/, "");
  return query && !path.includes("?") ? `${path}?${query}` : path;
}

function durationMsIn({ request_time, request_ms, request_us, time_taken }: Variables): number | undefined {
  const logged = request_us ?? request_ms ?? request_time ?? time_taken;
  if (logged === undefined) return undefined;
  const isSeconds = logged === request_time || textOf(time_taken).includes(".");
  const durationMs =
    Number.parseFloat(String(logged)) * (logged === request_us ? 0.001 : isSeconds ? 1000 : 1);
  // Load balancers write -1 for a request that reached no server.
  return durationMs >= 0 ? durationMs : undefined;
}

/** Neighbouring lines of a long log mostly share their second. */
let last: { time?: unknown; atMs?: number } = {};

function arrivalMsIn(line: Variables, durationMs = 0): number | undefined {
  const time = timeIn(line);
  if (time !== last.time) last = { time, atMs: readTimestampMs(time) };
  if (last.atMs === undefined || durationMs === 0 || line.start_time || line.start_date) return last.atMs;
  // A time in whole seconds goes back by whole seconds, or else a second's requests would be sorted by their durations.
  return last.atMs - (String(time).includes(".") ? durationMs : durationMs - (durationMs % 1000));
}

/** Every request is asked for the same few headers, so each one's variable is spelled only once. */
function variablesUnder(prefix: string) {
  const known = new Map<string, string>();
  return (name: string) =>
    known.get(name) ?? (known.set(name, prefix + name.replace(/\W/g, "_")).get(name) as string);
}
const REQUEST_VARIABLES = variablesUnder("http_");
const RESPONSE_VARIABLES = variablesUnder("sent_http_");

export class VariableHeaders implements LoggedHeaders {
  readonly #line: Variables;
  readonly #variableOf: (name: string) => string;

  constructor(line: Variables, variableOf = REQUEST_VARIABLES) {
    this.#line = line;
    this.#variableOf = variableOf;
  }

  get(name: string): string | null | undefined {
    const line = this.#line;
    let value = line[this.#variableOf(name)];
    // The second is no variable of nginx's, but is what people call this header in JSON.
    if (value === undefined && name === "x-forwarded-for")
      value = line.proxy_add_x_forwarded_for ?? line.x_forwarded_for;
    if (value === undefined) return undefined;
    return value === "-" || value === "" || value === null ? null : String(value);
  }
}
