import { type JsonSchema, toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { type Method, OPERATIONS } from "../../operations/table.ts";
import { type FieldName, MEANINGS } from "./meanings.ts";

/** One field of an operation's request, as the command line takes it. */
export interface Field {
  name: string;
  /** How it is written as a flag, and how it is called in the usage line. */
  flag: string;
  placeholder: string;
  /** A `switch` takes no value. A `list` and a `map` take one value for each of their items. */
  kind: "value" | "switch" | "list" | "map";
  /** Whether it has fields of its own, which are typed as JSON or as inline text. */
  isStructured: boolean;
  isRequired: boolean;
  isArgument: boolean;
  help: string;
  schema: v.GenericSchema;
}

export const hyphenated = (name: string) => name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);

/** The fields in the order of their schema, which is also the order of the arguments. */
export function fieldsOf(method: Method): Field[] {
  const entries: v.ObjectEntries = OPERATIONS[method].request.entries;
  return Object.entries(entries).map(([name, entry]) => {
    const schema = entry as v.GenericSchema;
    const shapes = shapesOf(toJsonSchema(schema, { typeMode: "input", errorMode: "ignore" }));
    const isRequired = !v.is(schema, undefined);
    const kind = kindOf(shapes);
    const isStructured = shapes.some(({ type }) => type === "object" || type === "array");
    return {
      name,
      flag: `--${hyphenated(name)}`,
      placeholder: hyphenated(name).toUpperCase(),
      kind,
      isStructured,
      isRequired,
      // Most operations have a default duration. It is a flag for the others too, so that it is always written one way.
      isArgument: isRequired && name !== "duration",
      help: helpFor(name, schema, kind, shapes),
      schema,
    };
  });
}

/** A schema, and every choice that it offers. */
function shapesOf(schema: JsonSchema): JsonSchema[] {
  return [schema, ...(schema.anyOf ?? []).flatMap((choice) => shapesOf(choice as JsonSchema))];
}

function kindOf(shapes: JsonSchema[]): Field["kind"] {
  if (shapes.some(({ type }) => type === "boolean")) return "switch";
  if (shapes[0]?.type === "array") return "list";
  return shapes[0]?.type === "object" && shapes[0].additionalProperties ? "map" : "value";
}

/** Says what the field means, and then what its schema accepts. */
function helpFor(name: string, schema: v.GenericSchema, kind: Field["kind"], shapes: JsonSchema[]): string {
  const meaning = MEANINGS[name as FieldName];
  if (kind !== "value") return meaning;
  const described = shapes.find(({ description }) => description)?.description?.replace(/^[^:]*: |\.$/g, "");
  // A schema that has no description still says what it expects, when it is given something that nothing accepts.
  const refusal = v.safeParse(schema, true).issues?.[0].message ?? "";
  const accepted = described ?? /^expected (.*), got true$/.exec(refusal)?.[1];
  const fallback = v.getDefault(schema);
  const isClearable = shapes.some(({ type }) => type === "null") && name !== "cursor";
  const details = [
    accepted !== "text" && accepted,
    isClearable && '"null" clears it',
    fallback !== undefined && `default: ${fallback}`,
  ].filter(Boolean);
  return details.length > 0 ? `${meaning} (${details.join("; ")})` : meaning;
}
