import { WeirError } from "../error.ts";
import { basicUserOf, foldAccount } from "./accounts.ts";
import { parseAddress } from "./address.ts";
import { bodyFieldsOf } from "./body-fields.ts";
import { pathsOf } from "./canonical-path.ts";
import { cookiesOf, headersOf, queryOf } from "./fields.ts";
import { credentialsOf, HEADER_NAME, isOneValue, keyValuesOf } from "./header-values.ts";
import { canonicalHostOf } from "./origins.ts";
import type { Params } from "./pattern.ts";
import { networkOf, type ParsedRequest } from "./request.ts";
import { claimOf, type Token } from "./tokens.ts";

/** What origins might find in one place. `undefined` stands for finding nothing there, as does an empty list. */
type Values = (string | undefined)[];

interface Reader {
  /** What may follow the colon, for a source that takes a name. */
  nameForm?: RegExp;
  /** Whether a value stands in its key as it is. Otherwise it is trimmed and hashed, since it may be a secret. */
  isPublic?(value: string): boolean;
  read(request: ParsedRequest, name: string, params: Params, token: Token): Values | Promise<Values>;
}

/** A name may not hold a "|", because a key joins its sources with that character. */
const NAME = /^[!-{}~]{1,64}$/;
/** A claim's name may be a URL, and so needs more room. */
const CLAIM = /^[!-{}~]{1,128}$/;
const always = () => true;

const READERS = {
  ip: { isPublic: always, read: ({ visitor }) => [visitor.group] },
  // Its key is only its label, so any value will do.
  global: { read: () => ["everybody"] },
  bearer: { read: (request) => credentialsOf(request, "bearer") },
  "basic-user": { read: basicUsers },
  host: { isPublic: canStandInKey, read: ({ url }) => [canonicalHostOf(url)] },
  path: { read: (request) => [pathsOf(request).canonical] },
  country: { isPublic: always, read: (request) => [networkOf(request).country] },
  asn: { isPublic: always, read: (request) => [networkOf(request).asn?.toString()] },
  header: { nameForm: HEADER_NAME, read: headerValues },
  cookie: { nameForm: NAME, read: (request, name) => cookiesOf(request).valuesOf(name) },
  query: { nameForm: NAME, read: (request, name) => queryOf(request).valuesOf(name) },
  param: { nameForm: NAME, read: (_request, name, params) => [params[name]] },
  body: { nameForm: NAME, read: bodyValues },
  jwt: {
    nameForm: CLAIM,
    isPublic: canStandInKey,
    read: (_request, name, _params, token) => [claimOf(token, name)],
  },
} satisfies Record<string, Reader>;

/** Every kind of key source. The configuration takes whatever is listed here. */
export const KEY_SOURCES: Record<KeySource["kind"], Reader> = READERS;

/** Where in a request a rule finds who is counted. */
export interface KeySource {
  kind: keyof typeof READERS;
  name?: string;
}

/** The ways to write a key source. */
export type KeySourceText = {
  [Kind in keyof typeof READERS]: (typeof READERS)[Kind] extends { nameForm: RegExp }
    ? `${Kind}:${string}`
    : Kind;
}[keyof typeof READERS];

/** How a source is written, in configuration and at the front of its keys. */
export const labelOf = ({ kind, name }: KeySource) => (name === undefined ? kind : `${kind}:${name}`);

/**
 * A lenient origin may find a user where Weir finds none, so such credentials are still a guess. They count under
 * a name made from the address, which no user can have, as it starts with a colon.
 */
function basicUsers(request: ParsedRequest): Values {
  return credentialsOf(request, "basic").map((one) => basicUserOf(one) || `:${request.visitor.group}`);
}

function headerValues(request: ParsedRequest, name: string): Values {
  if (isOneValue(name)) return headersOf(request).valuesOf(name);
  const values = headersOf(request).valuesOf(name).flatMap(keyValuesOf);
  if (name !== "x-forwarded-for") return values;
  // Cloudflare appends the proxy that it heard from, whose address all of that proxy's visitors would share.
  const beyondPeer = values.filter((value) => value && (parseAddress(value) ?? "") !== request.visitor.peer);
  return beyondPeer.length > 0 ? beyondPeer : values;
}

/** Folding is costly, so a body may not bring any number of spellings. */
const MAX_SPELLINGS = 4;

async function bodyValues(request: ParsedRequest, name: string): Promise<Values> {
  const spellings = [...new Set((await bodyFieldsOf(request))(name))];
  const inBody = spellings.length <= MAX_SPELLINGS && new Set(spellings.map(foldAccount).filter(Boolean));
  // No form sends two different values, so they can only be meant to show Weir one account and the origin another.
  if (!inBody || inBody.size > 1)
    throw new WeirError(400, `body:${name}: given more than once, with different values`);
  const [value] = inBody;
  // Rails, PHP and Go merge the query into the body's fields, and may act on either.
  return [value, ...queryOf(request).valuesOf(name).map(foldAccount).filter(Boolean)];
}

/** This is the length of a hash, so no claim makes a longer key than another source does. */
const MAX_CLAIM_BYTES = 64;
/** Matches what an admin could not type as a key: control characters, half a surrogate pair, or space at an end. */
const ILL_FORMED = /[\p{Cc}\p{Cs}]|^\s|\s$/u;
const LIKE_A_HASH = /^[0-9a-f]{64}$/;

/**
 * Whether a claim's value or a host stands in a key as it is, so that an admin can name the key. Visitors may be able to
 * choose such a value, so one that could spell somebody else's key is hashed.
 */
function canStandInKey(value: string): boolean {
  if (new TextEncoder().encode(value).length > MAX_CLAIM_BYTES) return false;
  const [_first, ...rest] = value.split("|");
  const hasNextPart = rest.some((part) => part === "global" || isLabelled(part));
  return !hasNextPart && !ILL_FORMED.test(value) && !LIKE_A_HASH.test(value);
}

/** Whether some text starts as a key of the proxy does. */
export const isLabelled = (text: string): boolean =>
  Object.keys(READERS).some((kind) => text.startsWith(`${kind}:`));
