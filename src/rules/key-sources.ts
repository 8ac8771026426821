import { WeirError } from "../error.ts";
import { basicUserOf, foldAccount } from "./accounts.ts";
import { parseAddress } from "./address.ts";
import { credentialsOf, isOneValue, keyValuesOf } from "./header-values.ts";
import type { Params } from "./pattern.ts";
import type { Visit } from "./visit.ts";

export const PLAIN_KINDS = ["ip", "global", "bearer", "basic-user", "path", "country", "asn"] as const;
export const NAMED_KINDS = ["header", "cookie", "query", "param", "body", "jwt"] as const;

const MAX_SPELLINGS = 4;

/** Where in a request a rule finds who is counted. */
export type KeySource =
  | { kind: (typeof PLAIN_KINDS)[number]; name?: undefined }
  | { kind: (typeof NAMED_KINDS)[number]; name: string };

/** What origins might find in one place. `null` stands for finding nothing there, as does an empty list. */
type Values = (string | null)[];

interface Reader {
  /** Whether keys hold the value itself. Otherwise they hold its hash, since it may be a secret. */
  isPublic?: true;
  read(visit: Visit, name: string, params: Params): Values | Promise<Values>;
}

/** `global` needs no reader, as it is the same for everybody. `jwt` is read from a verified token instead. */
export const READERS: Record<Exclude<KeySource["kind"], "global" | "jwt">, Reader> = {
  ip: { isPublic: true, read: ({ client }) => [client.group] },
  country: { isPublic: true, read: ({ network }) => [network.country ?? null] },
  asn: { isPublic: true, read: ({ network }) => [network.asn?.toString() ?? null] },
  bearer: { read: ({ headers }) => credentialsOf(headers, "bearer") },
  "basic-user": { read: basicUsers },
  path: { read: ({ canonicalPath }) => [canonicalPath] },
  header: { read: headerValues },
  cookie: { read: ({ cookies }, name) => cookies.valuesOf(name) },
  query: { read: ({ query }, name) => query.valuesOf(name) },
  param: { read: (_visit, name, params) => [params[name] ?? null] },
  body: { read: bodyValues },
};

/** How a source is written, in configuration and at the front of its keys. */
export function labelOf({ kind, name }: KeySource): string {
  return name === undefined ? kind : `${kind}:${name}`;
}

/**
 * A lenient origin may find a user where Weir finds none, so such credentials are still a guess. They count under
 * a name made from the address, which no user can have, as it starts with a colon.
 */
function basicUsers({ headers, client }: Visit): Values {
  return credentialsOf(headers, "basic").map((credentials) => basicUserOf(credentials) || `:${client.group}`);
}

function headerValues({ headerFields, client }: Visit, name: string): Values {
  if (isOneValue(name)) return headerFields.valuesOf(name);
  const values = headerFields.valuesOf(name).flatMap(keyValuesOf);
  if (name !== "x-forwarded-for") return values;
  // Cloudflare appends the proxy that it heard from, whose address all of that proxy's clients would share.
  const beyondPeer = values.filter((value) => value && `${parseAddress(value)}` !== `${client.peer ?? ""}`);
  return beyondPeer.length > 0 ? beyondPeer : values;
}

async function bodyValues(visit: Visit, name: string): Promise<Values> {
  const spellings = [...new Set(await visit.readBodyValues(name))];
  // Folding is costly, so a body may not bring any number of spellings.
  const inBody = spellings.length <= MAX_SPELLINGS && new Set(spellings.map(foldAccount).filter(Boolean));
  // No form sends two different values, so they can only be meant to show Weir one account and the origin another.
  if (!inBody || inBody.size > 1)
    throw new WeirError(400, `body:${name}: given more than once, with different values`);
  const [value = null] = inBody;
  // Rails, PHP and Go merge the query into the body's fields, and may act on either.
  return [value, ...visit.query.valuesOf(name).map(foldAccount).filter(Boolean)];
}
