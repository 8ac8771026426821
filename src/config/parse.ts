import * as v from "valibot";
import { WeirError } from "../error.ts";
import { Invalid, shorten, show } from "../invalid.ts";

type Issue = v.BaseIssue<unknown>;

/** Parses strictly, or throws a 400 that gives the path, the value and what is accepted. */
export function parse<Schema extends v.GenericSchema>(
  schema: Schema,
  input: unknown,
  root = "",
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, input, { abortPipeEarly: true });
  if (result.success) return result.output;
  // A misspelt field is also a missing one, and the misspelling is the more useful of the two to hear about.
  const issue = result.issues.find(({ expected }) => expected === "never") ?? result.issues[0];
  throw new WeirError(400, describe(issue, root));
}

function describe(issue: Issue, parent: string): string {
  const path = (issue.path ?? []).reduce((text, { key }) => {
    if (typeof key === "number") return `${text}[${key}]`;
    const name = shorten(String(key));
    return text ? `${text}.${name}` : name;
  }, parent);
  // Among a union's options, the one whose type fitted the input has the most useful error.
  const closest =
    issue.issues?.find(({ expected }) => expected === "never") ??
    issue.issues?.find((option) => option.path || option.kind !== "schema");
  return closest ? describe(closest, path) : `${path || "body"}: ${issue.message}`;
}

export function expected(accepted: string) {
  return ({ input }: Pick<Issue, "input">) => `expected ${accepted}, got ${show(input)}`;
}

/** The same message, for a reader to throw. */
export const unexpected = (accepted: string, input: unknown) => new Invalid(expected(accepted)({ input }));

/** A step that turns a value into its parsed form with a plain function, which throws `Invalid`. */
export function readWith<Input, Output>(reader: (input: Input) => Output) {
  return v.rawTransform<Input, Output>(({ dataset: { value }, addIssue, NEVER }) => {
    try {
      return reader(value);
    } catch (error) {
      if (!(error instanceof Invalid)) throw error;
      const [first, ...rest] = error.path.map(
        (key) => ({ type: "unknown", origin: "value", input: value, key, value }) as const,
      );
      addIssue({ message: error.message, path: first && [first, ...rest] });
      return NEVER;
    }
  });
}
