import type { Network } from "../../rules/visit.ts";
import type { LoggedHeaders } from "./entry.ts";
import { asObject, asText, findHeader, type JsonObject } from "./json-fields.ts";
import { NO_ADDRESS, NO_TIME, type Parsed, type Skip } from "./parsed.ts";
import { readAddress, readAmount, readHost, readStatus, readTarget } from "./request-parts.ts";
import { readTimestampMs, wholeMs } from "./times.ts";

const FORMAT = "Cloudflare's Logpush";
const FORMAT_WITHOUT_QUERIES = "Cloudflare's Logpush, without queries (ClientRequestURI was not selected)";
const NOT_FROM_VISITOR: Skip = {
  cause: "made by a Worker or by Cloudflare itself, not by a visitor",
  suggests: "log",
};

const NEEDED_FIELDS = ["EdgeStartTimestamp", "ClientIP", "ClientRequestMethod", "ClientRequestURI"];
const TELLING_FIELDS = [...NEEDED_FIELDS, "RayID", "ClientRequestHost", "EdgeResponseStatus"];
/** The digit is for T1, which stands for Tor. */
const COUNTRY = /^[A-Z][A-Z\d]$/;
const VISITOR_SOURCES = new Set<unknown>([undefined, null, "", "unknown", "eyeball"]);

export const isLogpush = (record: JsonObject) => TELLING_FIELDS.some((field) => field in record);

/** Reads a record of the data set http_requests. */
export function parseLogpush(record: JsonObject): Parsed {
  const uri = record.ClientRequestURI ?? record.ClientRequestPath;
  const missing = NEEDED_FIELDS.filter(
    (field) => (field === "ClientRequestURI" ? uri : record[field]) === undefined,
  );
  if (missing.length > 0) {
    const cause = `the Logpush job must select ${missing.join(", ")} from the data set http_requests`;
    return { cause, suggests: "unusable" };
  }
  // A Worker's fetch from the origin has a record of its own, so counting it would count the visit twice.
  if (record.WorkerSubrequest === true || !VISITOR_SOURCES.has(record.ClientRequestSource))
    return NOT_FROM_VISITOR;

  const startMs = readTimestampMs(record.EdgeStartTimestamp);
  if (startMs === undefined) return NO_TIME;
  const method = asText(record.ClientRequestMethod) ?? "";
  const target = readTarget(method, asText(uri) ?? "");
  if ("cause" in target) return target;
  const address = readAddress(asText(record.ClientIP) ?? "");
  if (address === undefined) return NO_ADDRESS;

  const atMs = wholeMs(startMs);
  const endMs = readTimestampMs(record.EdgeEndTimestamp);
  return {
    format: uri === record.ClientRequestURI ? FORMAT : FORMAT_WITHOUT_QUERIES,
    entry: {
      atMs,
      address,
      method,
      target: target.target,
      host: target.host ?? readHost(asText(record.ClientRequestHost) ?? ""),
      status: readStatus(record.EdgeResponseStatus),
      responseBytes: readAmount(record.EdgeResponseBodyBytes ?? record.EdgeResponseBytes),
      durationMs: endMs !== undefined && endMs >= startMs ? wholeMs(endMs) - atMs : undefined,
      headers: new LogpushHeaders(record.RequestHeaders, {
        "user-agent": record.ClientRequestUserAgent,
        referer: record.ClientRequestReferer,
        "x-requested-with": record.ClientXRequestedWith,
      }),
      responseHeaders: new LogpushHeaders(record.ResponseHeaders, {
        "content-type": record.EdgeResponseContentType,
      }),
      network: networkIn(record),
    },
  };
}

function networkIn({ ClientCountry, ClientASN, VerifiedBotCategory, BotScoreSrc }: JsonObject): Network {
  const tellsOfBots = VerifiedBotCategory !== undefined || BotScoreSrc !== undefined;
  // Logpush writes countries in lower case, and a Worker sees them in upper case.
  const country = asText(ClientCountry)?.trim().toUpperCase() ?? "";
  return {
    country: COUNTRY.test(country) ? country : undefined,
    asn: readAmount(ClientASN) || undefined,
    isVerifiedBot: tellsOfBots ? Boolean(VerifiedBotCategory) || BotScoreSrc === "Verified Bot" : undefined,
    botCategory: asText(VerifiedBotCategory),
  };
}

class LogpushHeaders implements LoggedHeaders {
  readonly #custom: JsonObject | undefined;
  readonly #standard: JsonObject;

  /** `custom` holds only the headers that the zone chose to log, so one that is missing there may have been sent. */
  constructor(custom: unknown, standard: JsonObject) {
    this.#custom = asObject(custom);
    this.#standard = standard;
  }

  get(name: string): string | null | undefined {
    const custom = this.#custom && asText(findHeader(this.#custom, name));
    if (custom !== undefined) return custom;
    const standard = asText(this.#standard[name]);
    return standard === "" ? null : standard;
  }
}
