import type { ParsedRequest } from "./request.ts";

export const HEADER_NAME = /^[\w!#$%&'*+.^`~-]{1,64}$/;

/**
 * Matches the headers that have commas by their definition, being lists or dates. Lists of proxies, such as
 * X-Forwarded-For, are left out, because a visitor writes the start of those and somebody else the end.
 */
const ONE_VALUE = new RegExp(
  `^(accept|sec-ch|if)\\b|^(${[
    ...["access-control-request-headers", "baggage", "cache-control", "connection", "content-encoding"],
    ...["content-language", "date", "pragma", "prefer", "priority", "range", "sec-websocket-extensions"],
    ...["te", "tracestate", "upgrade"],
  ].join("|")})$`,
);

export const isOneValue = (headerName: string) => ONE_VALUE.test(headerName);

/**
 * Splits a header that was sent twice, and so arrived joined by ", ". A comma within parentheses, as in a User-Agent,
 * is just text.
 */
export function splitJoined(joined: string): string[] {
  return (joined.match(/(?:\([^()]*\)|[^,]|,(?! ))+|^/g) ?? []).map((part) => part.trim());
}

/** Matches a scheme and its first parameter, as in `Digest username="pat"`, but not the "=" that pads base64. */
const CREDENTIALS = /^([\w-]+) +([\w-]+ *= *[^=\s].*)/s;
/** Matches a further parameter, or the end of a quoted one that had a comma in it. */
const CONTINUATION = /^[\w-]+ *= *[^=\s]|^[^"]*"$/;
const NAMES_THE_VISITOR = /^(token|username) *=/i;

/**
 * The values of a header, for use as keys. The parameters of one set of credentials are not values of their own:
 * everybody sends the same `realm`, and would come to share its key.
 */
export function keyValuesOf(joined: string): string[] {
  const groups: string[][] = [];
  let isInCredentials = false;
  for (const part of splitJoined(joined)) {
    if (isInCredentials && CONTINUATION.test(part)) groups.at(-1)?.push(part);
    else {
      groups.push([part]);
      isInCredentials = CREDENTIALS.test(part);
    }
  }
  return groups.flatMap((group) => (group.length === 1 ? group : identitiesOf(group)));
}

/**
 * Returns the parameters that name the visitor. The others are ignored, because Digest changes them with every request
 * and a visitor can add its own.
 */
function identitiesOf(group: string[]): string[] {
  const [first = "", ...rest] = group;
  const [, scheme, parameter = ""] = CREDENTIALS.exec(first) ?? [];
  const identities = [parameter, ...rest].filter((one) => NAMES_THE_VISITOR.test(one));
  return identities.length > 0 ? identities.map((one) => `${scheme} ${one}`) : [group.join(", ")];
}

/** The words that follow this scheme in `Authorization`. Given several, some origins take the first and some the last. */
export function credentialsOf({ facts }: ParsedRequest, scheme: "basic" | "bearer"): string[] {
  return splitJoined(facts.headers.get("Authorization") ?? "").flatMap((credentials) => {
    const [typedScheme = "", ...words] = credentials.split(/\s+/);
    return typedScheme.toLowerCase() === scheme ? words : [];
  });
}
