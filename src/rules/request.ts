import type { TokenSource, VerifyToken } from "./tokens.ts";
import type { RequestHeaders, Visitor, VisitorSettings } from "./visitor.ts";

/** What Cloudflare knows of the address that connected to it. */
export interface Network {
  country?: string;
  asn?: number;
  isVerifiedBot?: boolean;
  /** What kind of verified bot it is, such as "Search Engine Crawler". */
  botCategory?: string;
}

/** All that rules may know of a request, whether it is live, imagined or from a log. */
export interface RequestFacts {
  readonly method: string;
  readonly url: string;
  readonly headers: RequestHeaders;
  readonly network: Network;
  readonly hasBody: boolean;
  /** Reads the body, and throws a 413 if there is more than `maxBytes`. With "start" it gives just that many instead. */
  readBody(maxBytes: number, part?: "start"): Promise<Uint8Array>;
}

export interface RequestSettings extends VisitorSettings {
  maxBodyBytes: number;
  jwt?: { from: TokenSource[] };
  /** With this, visitors hold passes. */
  overload?: object;
}

/** A request as rules see it. */
export interface ParsedRequest {
  readonly facts: RequestFacts;
  readonly url: URL;
  readonly visitor: Visitor;
  readonly settings: RequestSettings;
  /** Without it, no request has a token. */
  readonly verifyToken?: VerifyToken;
  /** What each reader has made of it so far. */
  known?: unknown[];
}

let readerCount = 0;

/** Makes a reader run at most once for each request, and so only if a rule asks for what it reads. */
export function perRequest<Value>(read: (request: ParsedRequest) => Value): typeof read {
  const place = readerCount++;
  return (request) => {
    request.known ??= Array(readerCount);
    request.known[place] ??= read(request);
    return request.known[place] as Value;
  };
}

/** Behind a trusted proxy nothing is known, as Cloudflare describes that proxy and not the visitor. */
export const networkOf = perRequest<Network>(({ visitor, facts }) =>
  visitor.address === visitor.peer ? facts.network : {},
);

const METHOD_OVERRIDE_HEADERS = ["x-http-method-override", "x-http-method", "x-method-override"];

/** Many frameworks let a request name another method than the one it came with. */
export const methodOverridesOf = perRequest(({ url, facts }) => {
  // Parsing a query is dear, and only one that has this name or an escape can hold the field.
  const named = /_method|%/.test(url.search) ? url.searchParams.getAll("_method") : [];
  for (const name of METHOD_OVERRIDE_HEADERS) {
    const value = facts.headers.get(name);
    if (value !== null) named.push(...value.split(","));
  }
  return named.length === 0 ? named : named.map((method) => method.trim().toUpperCase());
});

/** A browser sends none of these with a preflight, so a request that has one is only posing as one. */
const NEVER_IN_PREFLIGHT = ["authorization", "cookie", "transfer-encoding"];
const ALWAYS_IN_PREFLIGHT = ["origin", "access-control-request-method"];

/** These are read whatever the rules say. */
export const METHOD_HEADERS = [...METHOD_OVERRIDE_HEADERS, ...ALWAYS_IN_PREFLIGHT, ...NEVER_IN_PREFLIGHT];

export function isPreflight(request: ParsedRequest): boolean {
  const { facts } = request;
  if (facts.method !== "OPTIONS" || facts.hasBody || methodOverridesOf(request).length > 0) return false;
  const has = (name: string) => facts.headers.has(name);
  return ALWAYS_IN_PREFLIGHT.every(has) && !NEVER_IN_PREFLIGHT.some(has);
}
