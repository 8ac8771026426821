import { parseCaddy } from "./caddy.ts";
import { parseCommonLog } from "./common-log.ts";
import type { Parsed } from "./entry.ts";
import { CUT_SHORT, UNKNOWN_LINE } from "./fields.ts";
import { parseLogpush } from "./logpush.ts";

export const KNOWN_FORMATS =
  "Apache's and nginx's common and combined formats, Caddy's JSON and Cloudflare's Logpush (http_requests)";

/** The first is nginx's, and the second Apache's. */
const ERROR_LOG_START =
  /^(?:\d{4}\/\d\d\/\d\d \d\d:\d\d:\d\d \[[a-z]+\] |\[\w{3} \w{3} [ \d]\d [\d:.]+ \d{4}\] \[)/;

/** Each line tells its own format, so logs of several servers can come through one pipe. */
export function parseLine(line: string): Parsed {
  if (ERROR_LOG_START.test(line)) return { cause: "a line of an error log" };
  if (!line.startsWith("{")) return parseCommonLog(line);
  let record: Record<string, unknown>;
  try {
    record = JSON.parse(line);
  } catch {
    return CUT_SHORT;
  }
  return parseCaddy(record) ?? parseLogpush(record) ?? UNKNOWN_LINE;
}
