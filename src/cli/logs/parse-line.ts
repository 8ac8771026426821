import { isCaddy, parseCaddy } from "./caddy.ts";
import { parseCommonLog } from "./common-log.ts";
import type { JsonObject } from "./json-fields.ts";
import { isLogpush, parseLogpush } from "./logpush.ts";
import { CUT_SHORT, type Parsed, type Skip, UNKNOWN_LINE } from "./parsed.ts";

export const KNOWN_FORMATS =
  "Apache's and nginx's common and combined formats, Caddy's JSON and Cloudflare's Logpush (http_requests)";

const ERROR_LOG: Skip = { cause: "a line of an error log", suggests: "unknown" };
/** The first is nginx's, and the second Apache's. */
const ERROR_LOG_START =
  /^(?:\d{4}\/\d\d\/\d\d \d\d:\d\d:\d\d \[[a-z]+\] |\[\w{3} \w{3} [ \d]\d [\d:.]+ \d{4}\] \[)/;

/** Each line tells its own format, so logs of several servers can come through one pipe. */
export function parseLine(line: string): Parsed {
  if (line.startsWith("{")) return parseJson(line);
  const parsed = parseCommonLog(line);
  return "cause" in parsed && ERROR_LOG_START.test(line) ? ERROR_LOG : parsed;
}

function parseJson(line: string): Parsed {
  let record: JsonObject;
  try {
    record = JSON.parse(line);
  } catch {
    return CUT_SHORT;
  }
  if (isCaddy(record)) return parseCaddy(record);
  return isLogpush(record) ? parseLogpush(record) : UNKNOWN_LINE;
}
