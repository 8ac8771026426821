import * as v from "valibot";
import { Invalid } from "../invalid.ts";
import type { ResponsePattern } from "../rules/attempts.ts";
import type { Condition } from "../rules/conditions.ts";
import type { Expectation } from "../rules/expectations.ts";
import { HEADER_NAME } from "../rules/header-values.ts";
import { addressSet, asn, country, verifiedBot } from "./network.ts";
import { readWith, unexpected } from "./parse.ts";
import { statuses } from "./status.ts";
import { anyWord, fields, givenIn, oneOrMany, scalar, table } from "./values.ts";

/* What a rule asks of a request, in `when` and `unless`, and of a response, in `exceptResponse`. */

const wanted = oneOrMany(
  scalar(anyWord, "text, true or false", (typed, input) => (typeof input === "boolean" ? input : typed)),
);

/** A table from names to what is wanted of each. */
function expectations(readName = (name: string) => name) {
  const read = (byName: Record<string, Expectation["wanted"]>) =>
    Object.entries(requireSome(byName, "name")).map(([name, wanted]) => ({
      name: readName(name.trim()),
      wanted,
    }));
  const record = v.record(v.string(), wanted);
  return v.pipe(table as v.GenericSchema<v.InferInput<typeof record>>, record, readWith(read));
}

function readHeaderName(name: string): string {
  if (!HEADER_NAME.test(name)) throw unexpected("a header's name", name);
  return name.toLowerCase();
}

/** An answer's headers are looked up by name, and cannot be listed. */
function readWholeHeaderName(name: string): string {
  if (name.includes("*")) throw unexpected("a header's whole name, with no *", name);
  return readHeaderName(name);
}

/** Refuses an empty table, which would hold for everything and so is never what was meant. */
function requireSome<Stated extends object>(stated: Stated, entry = "field"): Stated {
  if (givenIn(stated).length > 0) return stated;
  throw new Invalid(`expected at least one ${entry}`);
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

export const responsePattern = v.pipe(
  fields(
    { status: v.optional(statuses), header: v.optional(expectations(readWholeHeaderName)) },
    "a table such as { status = 302 }",
  ),
  readWith(({ status, header }): ResponsePattern => requireSome({ statuses: status, headers: header })),
);
