import { KEY_SOURCES, type KeySource } from "../rules/key-sources.ts";
import type { TokenSource } from "../rules/tokens.ts";
import { scalar, text, tidyWord } from "./values.ts";

const KINDS = Object.entries(KEY_SOURCES).map(([kind, { nameForm }]) => ({ kind, nameForm }));
const LISTED = KINDS.map(({ kind, nameForm }) => (nameForm ? `${kind}:NAME` : kind)).join(", ");

/** Reads a source such as "ip" or "header:x-api-key", if it is of one of the kinds that are wanted. */
function sourceIn(typed: string, wanted = /./): KeySource | undefined {
  const [typedKind = "", name] = typed.split(/:(.*)/s).map((part) => part.trim());
  const { kind = "", nameForm } = KINDS.find(({ kind }) => kind === tidyWord(typedKind)) ?? {};
  if (!wanted.test(kind) || (nameForm ? !nameForm.test(name ?? "") : name !== undefined)) return undefined;
  return { kind, name: kind === "header" ? name?.toLowerCase() : name } as KeySource;
}

export const keySource = scalar(text, `one of ${LISTED}, or a list of them`, (typed) => sourceIn(typed));

export const tokenSource = scalar(
  text,
  "bearer, cookie:NAME, header:NAME or query:NAME, or a list of them",
  (typed) => sourceIn(typed, /bearer|cookie|header|query/) as TokenSource | undefined,
);

/** A plan comes only from a verified token, since a visitor could choose any other value. */
export const planClaim = scalar(
  text,
  'a claim of a verified token, such as "jwt:plan"',
  (typed) => sourceIn(typed, /jwt/)?.name,
);

/** The response header that has a request's true cost. It is looked up by name, so that may have no wildcard. */
export const costHeader = scalar(text, `a header of the response, such as "header:x-tokens-used"`, (typed) =>
  typed.includes("*") ? undefined : sourceIn(typed, /header/)?.name,
);
