import type { AddressSet } from "../../rules/address.ts";
import type { VisitorSettings } from "../../rules/visitor.ts";
import { parseCaddy } from "./caddy.ts";
import { commonLogParser } from "./common-log.ts";
import type { Parsed, Skip } from "./entry.ts";
import { CUT_SHORT, UNKNOWN_LINE } from "./fields.ts";
import { type LineParser, type LogFormat, readLogFormat } from "./log-format.ts";
import { parseLogpush } from "./logpush.ts";
import { parseTraefik } from "./traefik.ts";
import { lackingIn, readVariables, type Variables } from "./variables.ts";
import { unwrapRecord, unwrapText, type Wrapped } from "./wrappers.ts";

export const KNOWN_FORMATS =
  "Apache's and nginx's common and combined formats, and the JSON of nginx, Caddy, Traefik and Cloudflare's Logpush";

export const MAX_LINE_CHARACTERS = 256 * 1024;
const TOO_LONG: Skip = { cause: `longer than ${MAX_LINE_CHARACTERS / 1024} KiB` };
/** That is enough for Compose with its times, around syslog. */
const MAX_WRAPPERS = 4;

/** The first is nginx's, and the second Apache's. */
const ERROR_LOG_START =
  /^(?:\d{4}\/\d\d\/\d\d \d\d:\d\d:\d\d \[[a-z]+\] |\[\w{3} \w{3} [ \d]\d [\d:.]+ \d{4}\] \[)/;

export interface ParseOptions {
  /** Without it each line tells its own format, so logs of several servers can come through one pipe. */
  format?: LogFormat;
  /** The trusted proxies, which settle whose address is which on a line that starts with two. */
  proxies?: AddressSet;
}

export const parseOptionsOf = (logFormat: string | undefined, settings: VisitorSettings): ParseOptions => ({
  format: logFormat === undefined ? undefined : readLogFormat(logFormat),
  proxies: settings.trustedProxy?.from,
});

/** Makes the parser for one file. It gives undefined for a blank line, a comment, or a part of a line that goes on. */
export function lineParser({ format, proxies }: ParseOptions = {}): LineParser {
  const parseGiven = format?.();
  const parseCommonLog = commonLogParser(proxies);
  const partsByStream = new Map<unknown, string>();

  function parse(untrimmed: string, wrappers: number): Parsed | undefined {
    if (untrimmed.length > MAX_LINE_CHARACTERS) return TOO_LONG;
    // This also removes a carriage return and a byte order mark.
    const line = untrimmed.trim();
    if (line === "") return undefined;
    // A format of one's own may begin as a wrapper does.
    const given = parseGiven?.(line);
    if (parseGiven && !(given && "cause" in given)) return given;
    const isJson = line.startsWith("{");
    // No wrapper has a dash for its second word, so a line that does is spared the search for one.
    const isBare = !isJson && !parseGiven && line.startsWith(" - ", line.indexOf(" "));
    const record = isJson ? readRecord(line) : undefined;
    const wrapped = record ? unwrapRecord(record) : !isBare && unwrapText(untrimmed.trimStart());
    if (wrapped && wrappers < MAX_WRAPPERS) {
      const inner = parseWrapped(wrapped, wrappers);
      return showsLog(given) && inner && "cause" in inner && !inner.shows ? given : inner;
    }
    if (given) return given;
    if (isJson) return record ? parseRecord(record) : CUT_SHORT;
    const parsed = parseCommonLog(line);
    return "cause" in parsed && ERROR_LOG_START.test(line) ? { cause: "a line of an error log" } : parsed;
  }

  function parseWrapped({ text, stream, isPart }: Wrapped, wrappers: number): Parsed | undefined {
    const before = partsByStream.get(stream) ?? "";
    const joined = before.length > MAX_LINE_CHARACTERS ? before : before + text;
    if (isPart) return void partsByStream.set(stream, joined);
    partsByStream.delete(stream);
    return parse(joined, wrappers + 1);
  }

  return (line) => parse(line, 0);
}

const showsLog = (parsed?: Parsed) => parsed && "cause" in parsed && parsed.shows;

function readRecord(line: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

const parseRecord = (record: Record<string, unknown>): Parsed =>
  parseCaddy(record) ?? parseLogpush(record) ?? parseTraefik(record) ?? parseNginx(record);

function parseNginx(record: Variables): Parsed {
  const lacking = lackingIn(record);
  if (!lacking) return readVariables("nginx's JSON", record);
  if (!(record.remote_addr ?? record.request_uri ?? record.time_local)) return UNKNOWN_LINE;
  const cause = `JSON that lacks ${lacking}, under nginx's name: give its log_format with --log-format`;
  return { cause, shows: "unusable" };
}
