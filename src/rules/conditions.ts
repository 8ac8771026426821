import { WeirError } from "../error.ts";
import type { AddressSet } from "./address.ts";
import { bodyFieldsOf } from "./body-fields.ts";
import { type Certainty, type Expectation, meets } from "./expectations.ts";
import { cookiesOf, type Fields, headersOf, queryOf } from "./fields.ts";
import { isOneValue, splitJoined } from "./header-values.ts";
import { networkOf, type ParsedRequest } from "./request.ts";
import { xmlRpcMethodsOf } from "./xml-rpc.ts";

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
  /** The methods that an XML-RPC call may name. */
  xmlRpc?: string[];
}

export const asksAboutBody = ({ body, xmlRpc }: Condition) => Boolean(body || xmlRpc);

/** This reads no body, and takes one to hold whatever is asked of it. `holdsWithBody` has the last word. */
export function holds(condition: Condition, request: ParsedRequest, certainty: Certainty): boolean {
  const { ip, country, asn, verifiedBot, header = [], cookie = [], query = [] } = condition;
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
    (!asksAboutBody(condition) || request.facts.hasBody || holdsOfNoBody(condition))
  );
}

const holdsOfNoBody = ({ body = [], xmlRpc }: Condition) =>
  !xmlRpc && body.every((one) => meets(one, [null], "possibly"));

/**
 * Whether one of these conditions possibly holds. The body is read only if the answer depends on it. One that Weir
 * cannot read, such as a large upload, may hold anything.
 */
export async function holdsWithBody(conditions: Condition[], request: ParsedRequest): Promise<boolean> {
  const candidates = conditions.filter((condition) => holds(condition, request, "possibly"));
  if (!request.facts.hasBody || !candidates.every(asksAboutBody)) return candidates.length > 0;
  try {
    for (const condition of candidates) if (await holdsOfBody(condition, request)) return true;
    return false;
  } catch (error) {
    if (error instanceof WeirError) return true;
    throw error;
  }
}

async function holdsOfBody({ body = [], xmlRpc }: Condition, request: ParsedRequest): Promise<boolean> {
  for (const one of body) {
    // Any field is absent for an origin that does not read a body of this type.
    if (!meets(one, [...(await bodyFieldsOf(request))(one.name), null], "possibly")) return false;
  }
  const methods = xmlRpc && (await xmlRpcMethodsOf(request));
  return !methods || meets({ name: "methodName", wanted: xmlRpc }, methods, "possibly");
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
