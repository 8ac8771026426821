import { percentDecode } from "../../rules/canonical-path.ts";
import { UsageError } from "../failure.ts";
import { RUN_TOGETHER } from "./common-log.ts";
import type { Parsed, Skip } from "./entry.ts";
import { readServerSyntax } from "./server-syntax.ts";
import { asWritten, type Decode, fromHex, textFormatOf, variablesOf } from "./text-format.ts";
import { lackingIn, readVariables } from "./variables.ts";

/** Gives undefined for a line that only describes others. */
export type LineParser = (line: string) => Parsed | undefined;
/** Makes the parser for one file, which may remember what that file has said of its format. */
export type LogFormat = () => LineParser;

export const OTHER_FORMAT: Skip = { cause: "not in the format that --log-format gives" };
const NO_FIELDS: Skip = { cause: 'no "#Fields:" line before it says what its fields are', shows: "unusable" };

const withoutHashes: Decode = (value) =>
  value.replace(/(?:#[\dA-F]{2})+/g, (bytes) => fromHex(bytes.replaceAll("#", "")));
/** IIS writes a space as a plus, and others put quotes around a value that has one. */
const withoutQuotes: Decode = (value) => /^"(.*)"$/.exec(value)?.[1] ?? value.replace(/^[^/].*/, withSpaces);
const withSpaces = (value: string) => (/^https?:|^[^(]*=/.test(value) ? value : value.replaceAll("+", " "));

const HAPROXY = `$remote_addr:$remote_port [$start_date:$clock] $frontend $server $reading/$queued/$connecting/$waiting/$request_ms $status $bytes $cookie $set_cookie $ending $connections $queues $captures`;
const ENVOY_MIDDLE = `$received $body_bytes_sent $request_ms $upstream "$http_x_forwarded_for" "$http_user_agent" "$id" "$host" "$server"`;
const CLOUDFRONT_FIELDS = `date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes time-taken x-forwarded-for`;

const NAMED_FORMATS: Record<string, LogFormat> = {
  // HAProxy cuts a long line off, wherever in the request that falls.
  haproxy: () =>
    parserOf(
      "HAProxy",
      [`${HAPROXY}"$request_method $request_uri$more`, `${HAPROXY}"$request"`],
      withoutHashes,
    ),
  alb: () =>
    parserOf("Application Load Balancer", [
      `$type $time_iso8601 $balancer $remote_addr:$remote_port $server $reading $request_time $writing $status $server_status $received $body_bytes_sent "$request" "$http_user_agent"$more`,
    ]),
  cloudfront: () => w3cParser(CLOUDFRONT_FIELDS),
  // The second is Istio's.
  envoy: () =>
    parserOf(
      "Envoy",
      [
        `[$start_time] "$request" $status $flags ${ENVOY_MIDDLE}`,
        `[$start_time] "$request" $status $flags $details $ending "$failure" ${ENVOY_MIDDLE} $cluster $from $to $remote_addr:$remote_port$more`,
      ],
      asWritten,
    ),
  w3c: () => w3cParser(),
};
/** People name these formats too, although each line of theirs tells its own. */
const NEEDS_NO_FLAG = /^(?:(?:vhost_)?(?:combined|common)|main|nginx|apache|json|caddy|traefik|logpush)$/;

export const HOW_TO_GIVE_A_FORMAT = `Give --log-format the text of nginx's log_format or Apache's LogFormat, in single quotes, as in --log-format '$remote_addr [$time_local] "$request" $status', or one of ${Object.keys(NAMED_FORMATS).join(", ")}`;

/** Reads the value of `--log-format`. */
export function readLogFormat(typed: string): LogFormat | undefined {
  const name = typed.trim().toLowerCase();
  if (NEEDS_NO_FLAG.test(name)) return undefined;
  if (Object.hasOwn(NAMED_FORMATS, name)) return NAMED_FORMATS[name] as LogFormat;
  try {
    const { text, isEscaped } = readServerSyntax(typed);
    if (variablesOf(text).length === 0) throw new Error("it is no known name, and has no fields");
    const parser = parserOf("the given format", [text], isEscaped ? undefined : asWritten);
    return () => parser;
  } catch (error) {
    throw new UsageError(`--log-format: ${(error as Error).message}. ${HOW_TO_GIVE_A_FORMAT}`);
  }
}

/** Reads a line by the first of the texts that it fits. */
function parserOf(name: string, texts: string[], decode?: Decode): LineParser {
  const named = Object.fromEntries(variablesOf(texts[0] ?? "").map((variable) => [variable, variable]));
  const lacking = lackingIn(named);
  if (lacking) throw new Error(`it lacks ${lacking}`);
  const label = named.clock && !named.zone && !named.date ? `${name}, with local times taken as UTC` : name;
  const formats = texts.map((text) => textFormatOf(text, decode));
  return (line) => {
    for (const format of formats) {
      const variables = format(line);
      if (variables) return readVariables(label, variables);
    }
    return OTHER_FORMAT;
  };
}

const W3C_VARIABLES: Record<string, string> = {
  date: "date",
  time: "clock",
  "c-ip": "remote_addr",
  "cs-method": "request_method",
  "cs-uri": "request_uri",
  "cs-uri-stem": "uri",
  "cs-uri-query": "args",
  "cs-host": "host",
  "x-host-header": "host",
  "cs-username": "remote_user",
  "sc-status": "status",
  "time-taken": "time_taken",
  "x-forwarded-for": "http_x_forwarded_for",
};

/** A W3C log names its fields in a comment, and again wherever they change. */
function w3cParser(usualFields?: string): LineParser {
  function parserOfFields(fields: string, end = ""): LineParser {
    const variables = fields
      .toLowerCase()
      .split(/\s+/)
      .map((field) => {
        const [, side, header] = /^(cs|sc)\((.+)\)$/.exec(field) ?? [];
        const prefix = side === "cs" ? "http" : "sent_http";
        return header ? `$${prefix}_${header.replace(/\W/g, "_")}` : `$${W3C_VARIABLES[field] ?? "other"}`;
      });
    const isCloudFront = Boolean(usualFields) || fields.includes("x-edge-");
    try {
      const text = variables.join(" ") + end;
      return parserOf(
        isCloudFront ? "CloudFront" : "W3C",
        [text],
        isCloudFront ? percentDecode : withoutQuotes,
      );
    } catch {
      const cause = 'its "#Fields:" line must have date, time, c-ip, cs-method and cs-uri-stem';
      return () => ({ cause, shows: "unusable" });
    }
  }
  let parse = usualFields ? parserOfFields(usualFields, "$more") : () => NO_FIELDS;
  return (line) => {
    if (!line.startsWith("#")) return parse(line.replaceAll("\t", " "));
    if (line.includes("\r")) return RUN_TOGETHER;
    if (line.startsWith("#Fields:")) parse = parserOfFields(line.slice("#Fields:".length).trim());
    return undefined;
  };
}
