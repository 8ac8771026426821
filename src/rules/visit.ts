import { type BodyFields, readBodyFields } from "./body-fields.ts";
import { readingsOf, scriptsIn } from "./canonical-path.ts";
import { cookiesOf, Fields, headerFieldsOf } from "./fields.ts";
import type { RequestHeaders } from "./request-headers.ts";
import { type Token, type TokenSource, type VerifyToken, verifyTokens } from "./tokens.ts";
import type { Visitor } from "./visitor.ts";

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

export interface VisitSettings {
  maxBodyBytes: number;
  jwt?: { from: TokenSource[] };
}

const METHOD_OVERRIDE_HEADERS = ["X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"];
/** A browser sends none of these with a preflight, so a request that has one is only posing as one. */
const NEVER_IN_PREFLIGHT = ["Authorization", "Cookie", "Transfer-Encoding"];

/** A request as rules see it. What is costly to work out is worked out once, and only if a rule asks. */
export class Visit {
  readonly method: string;
  readonly headers: RequestHeaders;
  readonly url: URL;
  readonly client: Visitor;
  readonly isPreflight: boolean;
  readonly #facts: RequestFacts;
  readonly #settings: VisitSettings;
  readonly #verifyToken: VerifyToken | undefined;
  #hostname: string | undefined;
  #rawPath: string | undefined;
  #network: Network | undefined;
  #pathReadings: string[] | undefined;
  #scripts: string[] | undefined;
  #methodOverrides: string[] | undefined;
  #headerFields: Fields | undefined;
  #cookies: Fields | undefined;
  #query: Fields | undefined;
  #bodyFields: Promise<BodyFields> | undefined;
  #tokens: Promise<Token[]> | undefined;

  constructor(
    facts: RequestFacts,
    url: URL,
    client: Visitor,
    settings: VisitSettings,
    verifyToken?: VerifyToken,
  ) {
    this.method = facts.method;
    this.headers = facts.headers;
    this.url = url;
    this.client = client;
    this.#facts = facts;
    this.#settings = settings;
    this.#verifyToken = verifyToken;
    this.isPreflight =
      this.method === "OPTIONS" && hasPreflightForm(facts) && this.methodOverrides.length === 0;
  }

  get hostname(): string {
    this.#hostname ??= this.url.hostname.replace(/\.$/, "");
    return this.#hostname;
  }

  get rawPath(): string {
    this.#rawPath ??= this.url.pathname;
    return this.#rawPath;
  }

  /** Behind a trusted proxy nothing is known, as Cloudflare describes that proxy and not its client. */
  get network(): Network {
    this.#network ??= this.client.address === this.client.peer ? this.#facts.network : {};
    return this.#network;
  }

  get pathReadings(): string[] {
    this.#pathReadings ??= readingsOf(this.rawPath);
    return this.#pathReadings;
  }

  get scripts(): string[] {
    this.#scripts ??= this.pathReadings.flatMap(scriptsIn);
    return this.#scripts;
  }

  get canonicalPath(): string {
    return this.pathReadings[0] as string;
  }

  /** Many frameworks let a request name another method than the one it came with. */
  get methodOverrides(): string[] {
    if (this.#methodOverrides) return this.#methodOverrides;
    const named = this.url.search ? this.url.searchParams.getAll("_method") : [];
    for (const name of METHOD_OVERRIDE_HEADERS) named.push(...(this.headers.get(name)?.split(",") ?? []));
    this.#methodOverrides = named.map((method) => method.trim().toUpperCase());
    return this.#methodOverrides;
  }

  get headerFields(): Fields {
    this.#headerFields ??= headerFieldsOf(this.headers);
    return this.#headerFields;
  }

  get cookies(): Fields {
    this.#cookies ??= cookiesOf(this.headers);
    return this.#cookies;
  }

  get query(): Fields {
    this.#query ??= new Fields(this.url.searchParams);
    return this.#query;
  }

  get tokens(): Promise<Token[]> {
    this.#tokens ??= verifyTokens(this, this.#settings.jwt?.from ?? [{ kind: "bearer" }], this.#verifyToken);
    return this.#tokens;
  }

  /** Every value that an origin might read from the body under this name. */
  async readBodyValues(name: string): Promise<string[]> {
    this.#bodyFields ??= readBodyFields(this.#facts, this.#settings.maxBodyBytes);
    return (await this.#bodyFields)(name);
  }
}

function hasPreflightForm({ headers, hasBody }: RequestFacts): boolean {
  return (
    headers.has("Origin") &&
    headers.has("Access-Control-Request-Method") &&
    !NEVER_IN_PREFLIGHT.some((name) => headers.has(name)) &&
    !hasBody
  );
}
