import * as v from "valibot";
import { show } from "../invalid.ts";
import { expected, readWith, unexpected } from "./parse.ts";

export type Table = Record<string, unknown>;

/** Any object but a list. */
export const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const table = /* @__PURE__ */ v.custom<object>(isTable, /* @__PURE__ */ expected("a table"));

/** The fields of an object that have a value. */
export const givenIn = (object: object) => Object.entries(object).filter(([, value]) => value !== undefined);

/** Tidies input before the schema sees it. Unlike a pipe, this leaves the schema's types and JSON Schema as they are. */
export function tidied<Schema>(schema: Schema, tidy: (input: unknown) => unknown): Schema {
  const inner = schema as v.GenericSchema;
  const run: v.GenericSchema["~run"] = ({ value }, config) => inner["~run"]({ value: tidy(value) }, config);
  return { ...schema, "~run": run };
}

/** An object with exactly these fields. `shape` says what was expected, if the input is not an object. */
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
function withoutNulls(entries: Record<string, { type: string; default?: unknown }>) {
  const names = Object.keys(entries).filter((at) => entries[at]?.type === "optional" && !entries[at].default);
  return (input: unknown) => {
    const nulls = names.filter((name) => (input as Table | null)?.[name] === null);
    if (nulls.length === 0) return input;
    return Object.fromEntries(Object.entries(input as object).filter(([name]) => !nulls.includes(name)));
  };
}

/** Makes the schema for the types that a value may have. `accepted` says what the value should be. */
type Types<Input> = (accepted: string) => v.GenericSchema<Input>;

export const text = (accepted = "text") => v.string(expected(accepted));
export const numberOrWord = (accepted: string) => v.union([v.number(), v.string()], expected(accepted));
export const flagOrWord = (accepted: string) => v.union([v.boolean(), v.string()], expected(accepted));
export const anyWord = (accepted: string) =>
  v.union([v.string(), v.number(), v.boolean()], expected(accepted));

/** Adds what is accepted to the OpenAPI document, for a grammar that JSON Schema cannot state. */
export function described<Input>(types: Types<Input>): Types<Input> {
  return (accepted) => v.pipe(types(accepted), v.description(`Text: ${accepted}.`));
}

/** One value, which `read` gets as trimmed text. If that gives `undefined`, the error says what is accepted. */
export function scalar<Input, Output>(
  types: Types<Input>,
  accepted: string,
  read: (typed: string, input: Input) => Output | undefined,
) {
  function readOrRefuse(input: Input): Output {
    const output = read(String(input).trim(), input);
    if (output === undefined) throw unexpected(accepted, input);
    return output;
  }
  return v.pipe(types(accepted), readWith(readOrRefuse));
}

/** Text of a given form, without the space around it. */
export const matching = (form: RegExp, accepted: string) =>
  scalar(text, accepted, (typed) => (form.test(typed) ? typed : undefined));

export function wholeNumber(min: number, max: number) {
  const message = expected(`a whole number from ${min} to ${max}`);
  return v.pipe(v.number(message), v.integer(message), v.minValue(min, message), v.maxValue(max, message));
}

/** Text with three decimals is left as it is, since "1.000" is a thousand in much of the world. */
export const tidyNumber = (input: unknown): unknown =>
  typeof input === "string" && /^\s*\d+(\.\d\d?)?\s*$/.test(input) ? Number(input) : input;

/** Configuration may hold its numbers as text, since dashboards and environment variables do. */
export const numberOrText = (schema: v.GenericSchema<number>) =>
  v.pipe(
    numberOrWord("a number"),
    readWith<string | number, unknown>(tidyNumber),
    schema as v.GenericSchema<unknown, number>,
  );

export function readFlag(typed: string): boolean | undefined {
  return /^\s*(true|false)\s*$/i.test(typed) ? /true/i.test(typed) : undefined;
}

export const tidyFlag = (input: unknown) => (typeof input === "string" ? (readFlag(input) ?? input) : input);

export const flag = /* @__PURE__ */ scalar(flagOrWord, "true or false", readFlag);

export const tidyWord = (typed: string) => typed.toLowerCase().replace(/[\s_]+/g, "-");

/** One of a few words, in any letter case, with spaces or underscores for its hyphens. */
export function choice<const Word extends string>(words: readonly Word[]) {
  // The OpenAPI document lists each word in its usual spelling.
  const listed = (accepted: string) => v.pipe(text(accepted), v.metadata({ enum: words }));
  const read = (typed: string) => words.find((word) => word === tidyWord(typed));
  return scalar(listed, `one of ${words.map(show).join(", ")}`, read);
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
