import { Invalid, show } from "../invalid.ts";
import { type KeySource, NAMED_KINDS, PLAIN_KINDS } from "../rules/key-sources.ts";
import type { TokenSource } from "../rules/tokens.ts";
import { HEADER_NAME, tidyWord } from "./values.ts";

/** A field's name may not hold a "|", because a key joins its sources with that character. */
const FIELD_NAME = /^[!-{}~]{1,64}$/;
/** A claim's name may be a URL, and so needs more room. */
const CLAIM_NAME = /^[!-{}~]{1,128}$/;

function sourceIn(input: string): KeySource | undefined {
  const [typedKind = "", ...rest] = input.split(":");
  const isKind = (kind: string) => kind === tidyWord(typedKind);
  const name = rest.join(":").trim();

  const plainKind = PLAIN_KINDS.find(isKind);
  if (plainKind && rest.length === 0) return { kind: plainKind };
  const kind = NAMED_KINDS.find(isKind);
  if (kind === "header") return HEADER_NAME.test(name) ? { kind, name: name.toLowerCase() } : undefined;
  return kind && (kind === "jwt" ? CLAIM_NAME : FIELD_NAME).test(name) ? { kind, name } : undefined;
}

export function readKeySource(input: string): KeySource {
  const source = sourceIn(input);
  if (source) return source;
  const accepted = [...PLAIN_KINDS, ...NAMED_KINDS.map((named) => `${named}:NAME`)].join(", ");
  throw new Invalid(`expected one of ${accepted}, or a list of them, got ${show(input)}`);
}

export function readTokenSource(input: string): TokenSource {
  const { kind, name = "" } = sourceIn(input) ?? {};
  if (kind === "bearer") return { kind };
  if (kind === "cookie" || kind === "header" || kind === "query") return { kind, name };
  throw new Invalid(
    `expected bearer, cookie:NAME, header:NAME or query:NAME, or a list of them, got ${show(input)}`,
  );
}

/** Returns the claim's name. A plan comes only from a verified token, since a client could choose any other value. */
export function readPlanSource(input: string): string {
  const source = sourceIn(input);
  if (source?.kind === "jwt") return source.name;
  throw new Invalid(`expected a claim of a verified token, such as "jwt:plan", got ${show(input)}`);
}
