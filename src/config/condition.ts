import * as v from "valibot";
import { Invalid, show } from "../invalid.ts";
import type { ResponsePattern } from "../rules/attempts.ts";
import type { Condition } from "../rules/conditions.ts";
import type { Expectation } from "../rules/expectations.ts";
import { addressSet, asn, country, verifiedBot } from "./network.ts";
import { expected, readWith } from "./parse.ts";
import { fields, HEADER_NAME, numberOrWord, oneOrMany, table } from "./values.ts";

/* What a rule asks of a request, in `when` and `unless`, and of a response, in `countStatus` and `exceptResponse`. */

type Wanted = string | number | boolean;

const wanted = v.pipe(
  v.union([v.string(), v.number(), v.boolean()], expected("text, true or false")),
  v.transform((input) => (typeof input === "boolean" ? input : String(input).trim())),
);

/** A table from names to what is wanted of each. */
function expectations(readName: (name: string) => string = (name) => name) {
  const schema: v.GenericSchema<unknown, Expectation[]> = v.pipe(
    table,
    v.transform((input): unknown => input),
    v.record(v.string(), oneOrMany(wanted)),
    readWith((byName) => {
      const entries = Object.entries(byName);
      if (entries.length === 0) throw new Invalid("expected at least one name");
      return entries.map(([name, wanted]) => ({ name: readName(name.trim()), wanted }));
    }),
  );
  return schema as v.GenericSchema<Record<string, Wanted | readonly Wanted[]>, Expectation[]>;
}

function readHeaderName(name: string): string {
  if (!HEADER_NAME.test(name)) throw new Invalid(`expected a header's name, got ${show(name)}`);
  return name.toLowerCase();
}

/** An answer's headers are looked up by name, and cannot be listed. */
function readWholeHeaderName(name: string): string {
  if (name.includes("*")) throw new Invalid(`expected a header's whole name, with no *, got ${show(name)}`);
  return readHeaderName(name);
}

/** Refuses an empty table, which would hold for everything and so is never what was meant. */
function requireSome<Stated extends object>(stated: Stated): Stated {
  if (Object.values(stated).some((value) => value !== undefined)) return stated;
  throw new Invalid("expected at least one field");
}

export const condition = v.pipe(
  fields({
    ip: v.optional(addressSet()),
    country: v.optional(oneOrMany(country)),
    asn: v.optional(oneOrMany(asn)),
    verifiedBot: v.optional(oneOrMany(verifiedBot)),
    header: v.optional(expectations(readHeaderName)),
    cookie: v.optional(expectations()),
    query: v.optional(expectations()),
  } satisfies Record<keyof Condition, unknown>),
  readWith((stated): Condition => requireSome(stated)),
);

const STATUS = 'a status such as 401, or a class such as "5xx"';

function readStatuses(input: number | string): number[] {
  const [, hundreds, rest] = /^([1-5])(\d\d|xx)$/.exec(String(input).trim().toLowerCase()) ?? [];
  if (!hundreds) throw new Invalid(`expected ${STATUS}, got ${show(input)}`);
  if (rest !== "xx") return [Number(input)];
  return Array.from({ length: 100 }, (_, units) => Number(hundreds) * 100 + units);
}

export const statuses = v.pipe(
  oneOrMany(v.pipe(numberOrWord(STATUS), readWith(readStatuses))),
  v.transform((lists) => new Set(lists.flat())),
);

export const responsePattern = v.pipe(
  fields(
    { status: v.optional(statuses), header: v.optional(expectations(readWholeHeaderName)) },
    "a table such as { status = 302 }",
  ),
  readWith(({ status, header }): ResponsePattern => requireSome({ statuses: status, headers: header })),
);
