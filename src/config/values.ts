import * as v from "valibot";
import { Invalid, show } from "../invalid.ts";
import { expected, readWith } from "./parse.ts";

export const HEADER_NAME = /^[\w!#$%&'*+.^`~-]{1,64}$/;

/** Tidies input before the schema sees it. Unlike a pipe, this leaves the schema's types and JSON Schema as they are. */
export function tidied<Schema>(schema: Schema, tidy: (input: unknown) => unknown): Schema {
  const inner = schema as v.GenericSchema;
  const run: v.GenericSchema["~run"] = ({ value }, config) => inner["~run"]({ value: tidy(value) }, config);
  return { ...schema, "~run": run };
}

/**
 * An object with exactly these fields. `shape` says what was expected, in the error for input that is not an object.
 */
export function fields<Entries extends v.ObjectEntries>(entries: Entries, shape = "an object") {
  const accepted = Object.keys(entries).join(", ");
  const object = v.strictObject(entries, (issue) => {
    if (issue.expected === "never") return `unknown field; the fields here are ${accepted}`;
    return issue.expected === "Object" ? expected(shape)(issue) : "this field is required";
  });
  // Valibot takes a list for an object. A pipe could refuse it too, but would hide the fields from JSON Schema.
  const list = v.custom(() => false, expected(shape)) as unknown as typeof object;
  const run: (typeof object)["~run"] = (dataset, config) =>
    (Array.isArray(dataset.value) ? list : object)["~run"](dataset, config);
  return tidied({ ...object, "~run": run } as typeof object, withoutNulls(entries));
}

/**
 * Many languages send `null` for a field that is not set. It is dropped where leaving the field out means none.
 * Elsewhere it is ambiguous: a `cost` of NaN arrives as `null`, and must not become the default of 1.
 */
function withoutNulls(entries: v.ObjectEntries): (input: unknown) => unknown {
  const names = Object.keys(entries).filter((name) => {
    const entry = entries[name] as { type: string; default?: unknown };
    return entry.type === "optional" && !entry.default;
  });
  return (input) => {
    const nulls = names.filter((name) => (input as Record<string, unknown> | null)?.[name] === null);
    if (nulls.length === 0) return input;
    return Object.fromEntries(Object.entries(input as object).filter(([name]) => !nulls.includes(name)));
  };
}

export type Table = Record<string, unknown>;

/** Any object but a list. */
export const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const table = v.custom<object>(isTable, expected("a table"));

export const text = (accepted = "text") => v.string(expected(accepted));

export function wholeNumber(min: number, max: number) {
  const message = expected(`a whole number from ${min} to ${max}`);
  return v.pipe(v.number(message), v.integer(message), v.minValue(min, message), v.maxValue(max, message));
}

export const numberOrWord = (accepted: string) => v.union([v.number(), v.string()], expected(accepted));

/** Text with three decimals is left as it is, since "1.000" is a thousand in much of the world. */
export const tidyNumber = (input: unknown): unknown =>
  typeof input === "string" && /^\s*\d+(\.\d\d?)?\s*$/.test(input) ? Number(input) : input;

/** Configuration may hold its numbers as text, since dashboards and environment variables do. */
export function numberOrText<Schema extends v.GenericSchema<number>>(schema: Schema) {
  return v.pipe(
    numberOrWord("a number"),
    v.transform((input) => tidyNumber(input)),
    schema as v.GenericSchema<unknown, number>,
  );
}

export function tidyFlag(input: unknown): unknown {
  const word = typeof input === "string" && input.trim().toLowerCase();
  return word === "true" || word === "false" ? word === "true" : input;
}

export const flag = v.pipe(
  v.union([v.boolean(), v.string()], expected("true or false")),
  v.transform((input) => tidyFlag(input)),
  v.boolean(expected("true or false")),
);

export const tidyWord = (input: string) =>
  input
    .trim()
    .toLowerCase()
    .replace(/[\s_]+/g, "-");

/** One of a few words, in any letter case, with spaces or underscores for its hyphens. */
export function choice<const Word extends string>(words: readonly Word[]) {
  const accepted = `one of ${words.map(show).join(", ")}`;
  return v.pipe(
    text(accepted),
    // This is for the OpenAPI document, which lists each word in its usual spelling.
    v.metadata({ enum: words }),
    readWith((input) => {
      const word = words.find((word) => word === tidyWord(input));
      if (word === undefined) throw new Invalid(`expected ${accepted}, got ${show(input)}`);
      return word;
    }),
  );
}

/** A list, or a single value that stands for a list of one. */
export function oneOrMany<Item extends v.GenericSchema>(item: Item, { min } = { min: 1 }) {
  const schema: v.GenericSchema<unknown, v.InferOutput<Item>[]> = v.pipe(
    v.unknown(),
    v.transform((input): unknown => (Array.isArray(input) ? input : [input])),
    v.array(item),
    v.minLength(min, "expected at least one value; leave the field out for its default"),
  );
  return schema as v.GenericSchema<v.InferInput<Item> | readonly v.InferInput<Item>[], v.InferOutput<Item>[]>;
}

/** Lets `read` answer for the schema where it can. It must give what the schema would, or else `undefined`. */
export function withShortcut<Schema extends v.GenericSchema>(
  schema: Schema,
  read: (input: unknown) => v.InferOutput<Schema> | undefined,
): Schema {
  const run: v.GenericSchema["~run"] = (dataset, config) => {
    const value = read(dataset.value);
    return value === undefined ? schema["~run"](dataset, config) : { typed: true, value };
  };
  return { ...schema, "~run": run };
}
