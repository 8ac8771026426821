import type { LoggedHeaders, Parsed, Skip } from "./entry.ts";
import { CUT_SHORT, NO_TIME, NOT_HTTP, readAddress, readFields, UNKNOWN_LINE } from "./fields.ts";
import { readDateMs } from "./times.ts";

const NO_REQUEST: Skip = { cause: "the connection ended before a request came", shows: "log" };
const RUN_TOGETHER: Skip = { cause: "several requests with no line feed between them", shows: "unusable" };
const UNKNOWN_FRONT: Skip = {
  cause: "fields before the time other than virtual host, address, identity and user",
  shows: "unusable",
};

/** No character can be matched in two ways here, so a match that fails does so in linear time. */
const QUOTED = String.raw`"([^"\\]*(?:\\.[^"\\]*)*)"`;
/** The request line, the status and the size, and in the combined format Referer and User-Agent. */
const AFTER_TIME = RegExp(String.raw`^${QUOTED} (\d{1,3}|-) (?:\d+|-)(?: ${QUOTED} ${QUOTED})?(\s.*)?$`, "s");
const CLOSED_QUOTE = RegExp(`^ ${QUOTED}(?! ")`, "s");
const ANOTHER_LINE = /\r|\d\] "[A-Z]{3,7} \//;
/** HTTP/0.9 names no version, and has only GET. */
const REQUEST_LINE = /^([^ ]*) (.*) HTTP\/\d(?:\.\d)?$|^GET ([^ ]*)$/s;
const HOST_LIKE = /^(?:\[[\da-f:.]+\]|[\w.*-]*)(?::\d{1,5})?$/i;
const ESCAPE = /(?:\\x[\da-fA-F]{2})+|\\u[\da-fA-F]{4}|\\["\\bfnrtv]/g;

/** Neighbouring lines of a long log mostly share their second. */
let last: { time: string; atMs?: number } = { time: "" };

/**
 * Reads a line in Apache's and nginx's common or combined format:
 *
 *     [HOST] ADDRESS IDENTITY USER [TIME] "REQUEST" STATUS SIZE ["REFERER" "USER-AGENT"] [MORE FIELDS]
 */
export function parseCommonLog(line: string): Parsed {
  // The visitor chooses the user name, which may hold spaces and even a date in brackets. But servers escape its quotes,
  // so the first bare quote after a bracket is where the request begins.
  const timeEnd = line.indexOf('] "');
  const timeStart = line.lastIndexOf("[", timeEnd);
  if (timeStart < 1) return UNKNOWN_LINE;
  const time = line.slice(timeStart + 1, timeEnd);
  if (time !== last.time) last = { time, atMs: readDateMs(time) };
  const { atMs } = last;

  const fields = AFTER_TIME.exec(line.slice(timeEnd + 2));
  if (!fields) return atMs === undefined ? UNKNOWN_LINE : CUT_SHORT;
  if (atMs === undefined) return NO_TIME;
  const [, requestLine = "", status, referer, userAgent = "", more = ""] = fields;
  const isCombined = referer !== undefined;
  if (ANOTHER_LINE.test(more)) return RUN_TOGETHER;
  if (!isCombined && more.startsWith(' "') && !CLOSED_QUOTE.test(more)) return CUT_SHORT;

  const request = REQUEST_LINE.exec(unescaped(requestLine));
  if (!request) return requestLine === "-" || requestLine === "" ? NO_REQUEST : NOT_HTTP;
  const front = readFront(line.slice(0, timeStart));
  if (!front) return UNKNOWN_FRONT;
  return readFields(isCombined ? "Apache or nginx, combined" : "Apache or nginx, common", {
    atMs,
    address: front.address,
    method: request[1] ?? "GET",
    target: request[2]?.trim() ?? request[3],
    host: front.host,
    user: front.user,
    status,
    headers: isCombined ? headersOf(referer, userAgent, more) : undefined,
  });
}

/** Finds the words that stand for the visitor's address and the virtual host, unless there are too many to tell. */
function readFront(front: string): { address?: string; host?: string; user?: string } | undefined {
  const first = front.slice(0, front.indexOf(" "));
  // The identity is "-" on nearly every server, which shows that the word before it is the visitor.
  if (front.startsWith(" - ", first.length))
    return { address: first, user: front.slice(first.length + 3, -1) };
  const words = front.trimEnd().split(" ", 5);
  const second = words[1] ?? "";
  if (readAddress(second))
    return HOST_LIKE.test(first) ? { address: second, host: first, user: words[3] } : undefined;
  // With four words, the first could as well be a virtual host, followed by the visitor's host name.
  if (words.length <= 3) return { address: first };
  return words.length === 4 ? {} : undefined;
}

/** Most headers are never asked for, so they are kept as they were written. */
const headersOf = (referer: string, userAgent: string, more: string): LoggedHeaders => ({
  get(name) {
    if (name === "user-agent") return userAgent === "-" ? null : unescaped(userAgent);
    if (name === "referer") return referer === "-" ? null : unescaped(referer);
    return name === "x-forwarded-for" ? forwardedForIn(more) : undefined;
  },
});

/**
 * nginx's stock format `main` ends in X-Forwarded-For, but a log does not name its fields. So a field counts as that
 * header only if it stands alone there and ends in an address, as the list does when a proxy has added to it. A "-"
 * could stand for any field, and tells nothing.
 */
function forwardedForIn(more: string): string | undefined {
  const field = /^ "([^"]+)"$/.exec(more)?.[1] ?? "";
  const lastHop = field.slice(field.lastIndexOf(",") + 1).trim();
  // An address with a port is far more likely to be nginx's $upstream_addr.
  return readAddress(lastHop) === lastHop ? unescaped(field) : undefined;
}

/** Undoes the escapes that Apache and nginx write inside a quoted field. All but two kinds are JSON's. */
function unescaped(field: string): string {
  if (!field.includes("\\")) return field;
  return field.replace(ESCAPE, (escaped) => {
    // Each \xNN is one byte, and one character may take several.
    if (escaped.startsWith("\\x")) return Buffer.from(escaped.replaceAll("\\x", ""), "hex").toString();
    return escaped === "\\v" ? "\v" : JSON.parse(`"${escaped}"`);
  });
}
