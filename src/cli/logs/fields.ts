import { isIPv6 } from "node:net";
import { METHODS } from "../../config/method.ts";
import { isPlainIPv4 } from "../../rules/address.ts";
import type { LogEntry, LoggedHeaders, Parsed, Skip } from "./entry.ts";
import { wholeMs } from "./times.ts";

export const UNKNOWN_LINE: Skip = { cause: "not in the format of an access log" };
export const CUT_SHORT: Skip = { cause: "cut short or damaged" };
export const NOT_HTTP: Skip = {
  cause: "not an HTTP request, such as TLS sent to a plain port",
  shows: "log",
};
const TUNNEL: Skip = { cause: "a CONNECT, which asks for a tunnel and has no path", shows: "log" };
const UNKNOWN_METHOD: Skip = {
  cause: 'a method that Cloudflare refuses before Weir runs, such as "DEBUG" or a lower-case "post"',
  shows: "log",
};
export const NO_TIME: Skip = {
  cause: "the time is impossible, lacks its UTC offset, or needs --log-format",
  shows: "unusable",
};
const NO_ADDRESS: Skip = {
  cause:
    "no IP address where the visitor's belongs (give --log-format, or in place of host names log %a in Apache)",
  shows: "unusable",
};

const METHOD = /^[A-Za-z][\w-]{0,31}$/;
const WHOLE_URL = /^https?:\/\/(?:[^/?#]*@)?([^/?#]*)\/?/i;
const ADDRESS_AND_PORT = /^(?:\[([^\]]+)\](?::\d{1,5})?|([\d.]+):\d{1,5})$/;
const HOST_AND_PORT = /^(\[[\da-f:.]+\]|[\w.-]+)(?::\d{1,5})?$/i;
const UNKNOWN = {};
const UNRECORDED: LoggedHeaders = { get: () => undefined };

/** What a format finds in a line. The first five are as the log spells them, and may be anything. */
type Fields = Record<"address" | "method" | "target" | "host" | "status", unknown> &
  Partial<Pick<LogEntry, "atMs" | "user" | "durationMs" | "headers" | "responseHeaders" | "network">>;

/** Checks and tidies the fields of a line, in the same way for every format. */
export function readFields(format: string, fields: Fields): Parsed {
  const { durationMs, responseHeaders = UNRECORDED, network = UNKNOWN } = fields;
  const atMs = wholeMs(fields.atMs ?? Number.NaN);
  if (!(atMs >= 0)) return NO_TIME;
  const spelled = textOf(fields.method);
  // The list's own string is kept, and not one more copy for each line.
  const method = METHODS[METHODS.indexOf(spelled)];
  if (spelled === "CONNECT") return TUNNEL;
  // The host in a whole URL counts for more than the Host header (RFC 9112, section 3.2.2).
  const sent = textOf(fields.target);
  const url = sent.startsWith("/") ? null : WHOLE_URL.exec(sent);
  const target = url ? `/${sent.slice(url[0].length)}` : sent;
  const host = readHost(url?.[1]) ?? readHost(fields.host);
  const isTarget = target.startsWith("/") || (target === "*" && method === "OPTIONS");
  if (!isTarget) return NOT_HTTP;
  if (!method) return METHOD.test(spelled) ? UNKNOWN_METHOD : NOT_HTTP;
  // Of a forwarded list, only the last address is more than the visitor's word. Trusted proxies lead back from there.
  const hops = textOf(fields.address);
  const lastHopAt = hops.indexOf(",") < 0 ? 0 : hops.lastIndexOf(",") + 1;
  const address = readAddress(hops.slice(lastHopAt).trim());
  const logged = fields.headers ?? UNRECORDED;
  const headers = lastHopAt > 0 ? withForwardedFor(hops, logged) : logged;
  if (address === undefined) return NO_ADDRESS;
  // Servers write 0 when they sent no status.
  const status = readWholeNumber(fields.status, 100, 999);
  const entry = {
    atMs,
    address,
    method,
    target,
    host,
    user: fields.user === "-" ? undefined : fields.user || undefined,
    status,
    durationMs,
    headers,
    responseHeaders,
    network,
  };
  return { format, entry };
}

const withForwardedFor = (hops: string, headers: LoggedHeaders): LoggedHeaders => ({
  get: (name) => (name === "x-forwarded-for" ? hops : headers.get(name)),
});

export const textOf = (value: unknown) => (typeof value === "string" ? value : "");

/** Returns an address without its port, brackets and zone, or undefined if the text is no address. */
export function readAddress(text: string): string | undefined {
  if (isPlainIPv4(text)) return text;
  const [, inBrackets, beforePort] = ADDRESS_AND_PORT.exec(text) ?? [];
  const address = inBrackets ?? beforePort ?? text;
  // This accepts nothing that `parseAddress` refuses, and takes a fraction of its time.
  return isPlainIPv4(address) || isIPv6(address) ? address.split("%", 1)[0] : undefined;
}

/** Returns a host in lower case and without its port. nginx writes "_" or "-" for a server that has no name. */
function readHost(value: unknown): string | undefined {
  const host = typeof value === "string" ? HOST_AND_PORT.exec(value)?.[1] : undefined;
  return host === "_" || host === "-" ? undefined : host?.toLowerCase();
}

/** Tools that pass JSON logs on often turn numbers into strings. */
export function readWholeNumber(value: unknown, least: number, most = Infinity): number | undefined {
  const number = typeof value === "string" || typeof value === "number" ? Number(value) : Number.NaN;
  return Number.isSafeInteger(number) && number >= least && number <= most ? number : undefined;
}

/** Finds a header in a JSON log by its name in lower case, however the log spells it. */
export function findHeader(headers: Record<string, unknown>, name: string): unknown {
  for (const key in headers)
    if (key.length === name.length && key.toLowerCase() === name) return headers[key];
  return undefined;
}
