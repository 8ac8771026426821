import * as v from "valibot";
import { type Method, OPERATIONS } from "../../operations/table.ts";
import { type FieldName, MEANINGS } from "./meanings.ts";

/**
 * How a field is typed. A `table` has fields of its own, as JSON or inline text. A `list` and a `map` take one value
 * for each of their items. Any other field is a `switch` if it accepts `true`, and else a plain `value`.
 */
const KINDS: { [Name in FieldName]?: "table" | "list" | "map" } = {
  policy: "table",
  rate: "table",
  change: "table",
  checks: "list",
  headers: "map",
};

export const hyphenated = (name: string) => name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);

/** One field of an operation's request, as the command line takes it. */
export type Field = ReturnType<typeof fieldOf>;

/** The fields in the order of their schema, which is also the order of the arguments. */
export const fieldsOf = (method: Method): Field[] =>
  Object.entries(OPERATIONS[method].request.entries).map(([name, schema]) =>
    fieldOf(name as FieldName, schema),
  );

function fieldOf(name: FieldName, schema: v.GenericSchema) {
  const kind = KINDS[name] ?? (v.is(schema, true) ? "switch" : "value");
  const isRequired = !v.is(schema, undefined);
  const details = kind === "value" || kind === "table" ? detailsOf(name, schema) : "";
  return {
    name,
    schema,
    kind,
    isRequired,
    // Most operations have a default duration. It is a flag for the others too, so that it is always written one way.
    isArgument: isRequired && name !== "duration",
    flag: `--${hyphenated(name)}`,
    placeholder: hyphenated(name).toUpperCase(),
    help: details ? `${MEANINGS[name]} (${details})` : MEANINGS[name],
  } as const;
}

/** A schema says what it accepts when it is given something else. */
function detailsOf(name: FieldName, schema: v.GenericSchema): string {
  const accepted = /^expected (.*), got true$/.exec(v.safeParse(schema, true).issues?.[0].message ?? "")?.[1];
  const fallback = v.getDefault(schema);
  const isClearable = v.is(schema, null) && name !== "cursor";
  return [
    accepted !== "text" && accepted,
    isClearable && (name === "rate" ? '"off" or "null" clears it' : '"null" clears it'),
    fallback !== undefined && `default: ${fallback}`,
  ]
    .filter(Boolean)
    .join("; ");
}
