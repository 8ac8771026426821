import type { AddressSet } from "./address-set.ts";
import { type Certainty, type Expectation, meets } from "./expectations.ts";
import type { Fields } from "./fields.ts";
import { isOneValue, splitJoined } from "./header-values.ts";
import type { Visit } from "./visit.ts";

export interface Wanted {
  ip: AddressSet;
  country: string[];
  asn: number[];
  /** Whether it is a verified bot at all, or the category of one. */
  verifiedBot: (boolean | string)[];
  header: Expectation[];
  cookie: Expectation[];
  query: Expectation[];
}

/** One entry of `when` or `unless`. Every field that it has must hold. */
export type Condition = Partial<Wanted>;

const TESTS: {
  [Field in keyof Wanted]: (wanted: Wanted[Field], visit: Visit, certainty: Certainty) => boolean;
} = {
  ip: (addresses, { client }) => addresses.has(client.address),
  country: (countries, { network }) => countries.some((country) => country === network.country),
  asn: (asns, { network }) => asns.some((asn) => asn === network.asn),
  verifiedBot: (kinds, { network }) =>
    kinds.some((kind) => kind === Boolean(network.isVerifiedBot) || kind === network.botCategory),
  header: (all, { headerFields }, certainty) =>
    all.every((one) => meets(one, headerReadings(headerFields, one, certainty), certainty)),
  cookie: (all, { cookies }, certainty) => all.every((one) => meets(one, readings(cookies, one), certainty)),
  query: (all, { query }, certainty) => all.every((one) => meets(one, readings(query, one), certainty)),
};

/** Whether any of the conditions holds. */
export function holds(conditions: Condition[], visit: Visit, certainty: Certainty): boolean {
  const passes = <Field extends keyof Wanted>(condition: Condition, field: Field) => {
    const wanted = condition[field] as Wanted[Field] | undefined;
    return wanted === undefined || TESTS[field](wanted, visit, certainty);
  };
  return conditions.some((condition) =>
    (Object.keys(condition) as (keyof Wanted)[]).every((field) => passes(condition, field)),
  );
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
