import { isTable } from "../../config/values.ts";
import type { Network } from "../../rules/request.ts";
import type { LoggedHeaders, Parsed } from "./entry.ts";
import { findHeader, readFields, readWholeNumber, textOf } from "./fields.ts";
import { readTimestampMs, wholeMs } from "./times.ts";

const FORMAT = "Cloudflare's Logpush";
const NEEDED_FIELDS = ["EdgeStartTimestamp", "ClientIP", "ClientRequestMethod", "ClientRequestURI"];
const TELLING_FIELDS = [...NEEDED_FIELDS, "RayID", "ClientRequestHost", "EdgeResponseStatus"];
const VISITOR_SOURCES = new Set(["", "unknown", "eyeball"]);

/** Reads a record of the data set http_requests, and returns undefined for one that is not Logpush's. */
export function parseLogpush(record: Record<string, unknown>): Parsed | undefined {
  if (!TELLING_FIELDS.some((field) => field in record)) return undefined;
  const hasQueries = Boolean(record.ClientRequestURI);
  record.ClientRequestURI ??= record.ClientRequestPath;
  const missing = NEEDED_FIELDS.filter((field) => record[field] === undefined).join(", ");
  if (missing)
    return {
      cause: `the Logpush job must select ${missing} from the data set http_requests`,
      shows: "unusable",
    };
  // A Worker's fetch from the origin has a record of its own, so counting it would count the request twice.
  if (record.WorkerSubrequest === true || !VISITOR_SOURCES.has(textOf(record.ClientRequestSource)))
    return { cause: "made by a Worker or by Cloudflare itself, not by a visitor", shows: "log" };

  const atMs = readTimestampMs(record.EdgeStartTimestamp) ?? Number.NaN;
  const endMs = readTimestampMs(record.EdgeEndTimestamp) ?? Number.NaN;
  return readFields(hasQueries ? FORMAT : `${FORMAT}, without queries (ClientRequestURI was not selected)`, {
    atMs,
    address: record.ClientIP,
    method: record.ClientRequestMethod,
    target: record.ClientRequestURI,
    host: record.ClientRequestHost,
    status: record.EdgeResponseStatus,
    durationMs: endMs >= atMs ? wholeMs(endMs) - wholeMs(atMs) : undefined,
    headers: headersOf(record.RequestHeaders, {
      "user-agent": record.ClientRequestUserAgent,
      referer: record.ClientRequestReferer,
      "x-requested-with": record.ClientXRequestedWith,
    }),
    responseHeaders: headersOf(record.ResponseHeaders, { "content-type": record.EdgeResponseContentType }),
    network: networkIn(record),
  });
}

function networkIn(record: Record<string, unknown>): Network {
  const { ClientCountry, ClientASN, VerifiedBotCategory: category, BotScoreSrc } = record;
  const tellsOfBots = category !== undefined || BotScoreSrc !== undefined;
  return {
    // Logpush writes countries in lower case, and a Worker sees them in upper case. The digit is for T1, which is Tor.
    country: /^[A-Z][A-Z\d]$/.exec(textOf(ClientCountry).trim().toUpperCase())?.[0],
    asn: readWholeNumber(ClientASN, 1),
    isVerifiedBot: tellsOfBots ? Boolean(category) || BotScoreSrc === "Verified Bot" : undefined,
    botCategory: typeof category === "string" ? category : undefined,
  };
}

/** `custom` holds only the headers that the zone chose to log, so one that is missing there may have been sent. */
const headersOf = (custom: unknown, standard: Record<string, unknown>): LoggedHeaders => ({
  get(name) {
    const chosen = isTable(custom) && findHeader(custom, name);
    if (typeof chosen === "string") return chosen;
    return typeof standard[name] === "string" ? standard[name] || null : undefined;
  },
});
