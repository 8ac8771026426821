import { CombinedHeaders } from "./combined-headers.ts";
import { unescapeField } from "./escapes.ts";
import {
  CUT_SHORT,
  NO_ADDRESS,
  NO_TIME,
  NOT_HTTP,
  type Parsed,
  type Skip,
  UNKNOWN_LINE,
  UNRECORDED_HEADERS,
  UNRECORDED_NETWORK,
} from "./parsed.ts";
import { readAddress, readHost, readStatus, readTarget } from "./request-parts.ts";
import { readDateMs, wholeMs } from "./times.ts";

const COMMON_FORMAT = "Apache or nginx, common";
const COMBINED_FORMAT = "Apache or nginx, combined";

const NO_REQUEST: Skip = { cause: "the connection ended before a request came", suggests: "log" };
const RUN_TOGETHER: Skip = { cause: "several requests with no line feed between them", suggests: "unusable" };
const UNKNOWN_FRONT: Skip = {
  cause: "fields before the time other than virtual host, address, identity and user",
  suggests: "unusable",
};

/** No character can be matched in two ways here, so a match that fails does so in linear time. */
const QUOTED = String.raw`"([^"\\]*(?:\\.[^"\\]*)*)"`;
/** The request line, the status and the size, and in the combined format Referer and User-Agent. */
const AFTER_TIME = new RegExp(
  String.raw`${QUOTED} (\d{1,3}|-) (\d{1,15}|-)(?: ${QUOTED} ${QUOTED})?(?=\s|$)`,
  "ys",
);
const CLOSED_QUOTE = new RegExp(`^ ${QUOTED}(?! ")`, "s");
const ANOTHER_LINE = /\r|\d\] "[A-Z]{3,7} \//;
const PROTOCOL = /^HTTP\/\d(?:\.\d)?$/;
const HOST_LIKE = /^(?:\[[\da-f:.]+\]|[\w.*-]*)(?::\d{1,5})?$/i;

/**
 * Reads a line in Apache's and nginx's common or combined format:
 *
 *     [HOST] ADDRESS IDENTITY USER [TIME] "REQUEST" STATUS SIZE ["REFERER" "USER-AGENT"] [MORE FIELDS]
 */
export function parseCommonLog(line: string): Parsed {
  // The client chooses the user name, which may hold spaces and even a date in brackets. But servers escape its quotes,
  // so the first bare quote after a bracket is where the request begins.
  const timeEnd = line.indexOf('] "');
  const timeStart = timeEnd < 0 ? -1 : line.lastIndexOf("[", timeEnd);
  if (timeStart < 1) return UNKNOWN_LINE;
  const atMs = cachedTimeMs(line.slice(timeStart + 1, timeEnd));

  AFTER_TIME.lastIndex = timeEnd + 2;
  const fields = AFTER_TIME.exec(line);
  if (!fields) return atMs === undefined ? UNKNOWN_LINE : CUT_SHORT;
  if (atMs === undefined) return NO_TIME;
  const [, requestLine = "", status, size, referer, userAgent = ""] = fields;
  const moreFields = line.slice(AFTER_TIME.lastIndex);
  if (moreFields) {
    if (ANOTHER_LINE.test(moreFields)) return RUN_TOGETHER;
    if (referer === undefined && moreFields.startsWith(' "') && !CLOSED_QUOTE.test(moreFields))
      return CUT_SHORT;
  }

  const request = readRequestLine(unescapeField(requestLine));
  if ("cause" in request) return request;
  const target = readTarget(request.method, request.target);
  if ("cause" in target) return target;
  const front = readFront(line.slice(0, timeStart));
  if ("cause" in front) return front;

  return {
    format: referer === undefined ? COMMON_FORMAT : COMBINED_FORMAT,
    entry: {
      atMs,
      address: front.address,
      method: request.method,
      target: target.target,
      host: target.host ?? front.host,
      status: readStatus(Number(status)),
      responseBytes: size === "-" ? 0 : Number(size),
      headers:
        referer === undefined ? UNRECORDED_HEADERS : new CombinedHeaders(referer, userAgent, moreFields),
      responseHeaders: UNRECORDED_HEADERS,
      network: UNRECORDED_NETWORK,
    },
  };
}

function readFront(front: string): { address: string; host?: string } | Skip {
  const firstEnd = front.indexOf(" ");
  if (firstEnd < 0) return NO_ADDRESS;
  const first = front.slice(0, firstEnd);
  // The identity is "-" on nearly every server, which shows that the word before it is the client.
  if (front.startsWith("- ", firstEnd + 1)) {
    const address = readAddress(first);
    return address === undefined ? NO_ADDRESS : { address };
  }

  const words = front.trimEnd().split(" ", 5);
  const afterHost = readAddress(words[1] ?? "");
  if (afterHost !== undefined) {
    return HOST_LIKE.test(first) ? { address: afterHost, host: readHost(first) } : UNKNOWN_FRONT;
  }
  const address = readAddress(first);
  // With more words, the first could as well be a virtual host, followed by the client's host name.
  if (address !== undefined && words.length <= 3) return { address };
  return words.length <= 4 ? NO_ADDRESS : UNKNOWN_FRONT;
}

function readRequestLine(text: string): { method: string; target: string } | Skip {
  const methodEnd = text.indexOf(" ");
  if (methodEnd < 0) return text === "-" || text === "" ? NO_REQUEST : NOT_HTTP;
  const method = text.slice(0, methodEnd);
  const targetEnd = text.lastIndexOf(" ");
  if (targetEnd > methodEnd && PROTOCOL.test(text.slice(targetEnd + 1))) {
    return { method, target: text.slice(methodEnd + 1, targetEnd).trim() };
  }
  // HTTP/0.9 names no version, and has only GET.
  return method === "GET" && targetEnd === methodEnd
    ? { method, target: text.slice(methodEnd + 1) }
    : NOT_HTTP;
}

let lastTime: { text: string; atMs: number | undefined } = { text: "", atMs: undefined };

/** Neighbouring lines of a long log mostly share their second. */
function cachedTimeMs(text: string): number | undefined {
  if (text !== lastTime.text) {
    const atMs = readDateMs(text);
    lastTime = { text, atMs: atMs === undefined ? undefined : wholeMs(atMs) };
  }
  return lastTime.atMs;
}
