import { Invalid, show } from "../invalid.ts";
import { type KeySource, NAMED_KINDS, PLAIN_KINDS } from "../rules/key-sources.ts";
import { HEADER_NAME, tidyWord } from "./values.ts";

/** A field's name may not hold a "|", because a key joins its sources with that character. */
const FIELD_NAME = /^[!-{}~]{1,64}$/;

export function readKeySource(input: string): KeySource {
  const [typedKind = "", ...rest] = input.split(":");
  const isKind = (kind: string) => kind === tidyWord(typedKind);
  const name = rest.join(":").trim();

  const plainKind = PLAIN_KINDS.find(isKind);
  if (plainKind && rest.length === 0) return { kind: plainKind };
  const kind = NAMED_KINDS.find(isKind);
  if (kind === "header" && HEADER_NAME.test(name)) return { kind, name: name.toLowerCase() };
  if (kind && kind !== "header" && FIELD_NAME.test(name)) return { kind, name };

  const accepted = [...PLAIN_KINDS, ...NAMED_KINDS.map((named) => `${named}:NAME`)].join(", ");
  throw new Invalid(`expected one of ${accepted}, or a list of them, got ${show(input)}`);
}
