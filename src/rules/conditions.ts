import { WeirError } from "../error.ts";
import type { AddressSet } from "./address.ts";
import { bodyFieldsOf } from "./body-fields.ts";
import { type Certainty, type Expectation, meets } from "./expectations.ts";
import { cookiesOf, type Fields, headersOf, queryOf } from "./fields.ts";
import { isOneValue, splitJoined } from "./header-values.ts";
import { networkOf, type ParsedRequest } from "./request.ts";

/** One entry of `when` or `unless`. Every field that it has must hold. */
export interface Condition {
  ip?: AddressSet;
  country?: string[];
  asn?: number[];
  /** Whether it is a verified bot at all, or the category of one. */
  verifiedBot?: (boolean | string)[];
  header?: Expectation[];
  cookie?: Expectation[];
  query?: Expectation[];
  body?: Expectation[];
}

export const asksAboutBody = ({ body }: Condition) => body !== undefined;

/** This reads no body, and takes one to hold whatever is asked of it. `holdsWithBody` has the last word. */
export function holds(condition: Condition, request: ParsedRequest, certainty: Certainty): boolean {
  const { ip, country, asn, verifiedBot, header = [], cookie = [], query = [], body = [] } = condition;
  const network = country || asn || verifiedBot ? networkOf(request) : {};
  const isAny = (wanted: unknown[] | undefined, ...found: unknown[]) =>
    !wanted || wanted.some((one) => found.includes(one));
  return (
    (!ip || ip.has(request.visitor.address)) &&
    isAny(country, network.country) &&
    isAny(asn, network.asn) &&
    isAny(verifiedBot, Boolean(network.isVerifiedBot), network.botCategory) &&
    header.every((one) => meets(one, headerReadings(headersOf(request), one, certainty), certainty)) &&
    cookie.every((one) => meets(one, readings(cookiesOf(request), one), certainty)) &&
    query.every((one) => meets(one, readings(queryOf(request), one), certainty)) &&
    body.every((one) => request.facts.hasBody || meets(one, [null], certainty))
  );
}

/**
 * Whether one of these conditions possibly holds. The body is read only if the answer depends on it. One that Weir
 * cannot read, such as a large upload, may hold anything.
 */
export async function holdsWithBody(conditions: Condition[], request: ParsedRequest): Promise<boolean> {
  const candidates = conditions.filter((condition) => holds(condition, request, "possibly"));
  if (!request.facts.hasBody || !candidates.every(asksAboutBody)) return candidates.length > 0;
  try {
    const valuesOf = await bodyFieldsOf(request);
    // Any field is absent for an origin that does not read a body of this type.
    const isMet = (one: Expectation) => meets(one, [...valuesOf(one.name), null], "possibly");
    return candidates.some(({ body }) => body?.every(isMet));
  } catch (error) {
    if (error instanceof WeirError) return true;
    throw error;
  }
}

/** A field that is empty, or whose name is spelled another way, is there for some origins and absent for others. */
function readings(fields: Fields, { name }: Expectation): (string | null)[] {
  const values = fields.valuesOf(name);
  return values.length > 0 && fields.hasExactly(name) && values.every(Boolean) ? values : [...values, null];
}

/** A header that was sent twice arrives as one, and the origin may read either part or the whole. */
function headerReadings(fields: Fields, expectation: Expectation, certainty: Certainty): (string | null)[] {
  const wholes = readings(fields, expectation);
  const parts = wholes.flatMap((whole) => (whole ? splitJoined(whole) : [whole]));
  if (certainty === "possibly") return [...wholes, ...parts];
  // A text with a comma describes a list, which no single part could match.
  const isWhole = isOneValue(expectation.name) || expectation.wanted.some((one) => String(one).includes(","));
  return isWhole ? wholes : parts;
}
