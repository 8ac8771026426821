import { parse as parseToml } from "smol-toml";
import { WeirError } from "../../error.ts";
import { show } from "../../invalid.ts";

/** A comma or a space ends a value only before the next `name=`, so "period=15 min" is one field. */
const BETWEEN_FIELDS = /(?:\s*,\s*|\s+)(?=\w+\s*=)/;
const FIELD = /^(\w+)\s*=\s*(["']?)([^{[].*?|)\2\s*,?$/s;
const FORMS = `JSON, an inline TOML table, or fields such as limit=5,period=1m`;

/**
 * Reads a value that has fields of its own. It may be JSON, or TOML with or without its braces. A shell removes quotes,
 * so the values of a flat table need none. Text that is none of these, such as "100/minute", is returned as it is.
 */
export function readInline(typed: string, name: string): unknown {
  const text = typed.trim();
  const isEnclosed = /^[{[]/.test(text);
  if (!isEnclosed && !text.includes("=")) return typed;
  const readers = [
    () => JSON.parse(text),
    // The round trip turns TOML's dates into the text that would be sent.
    () => JSON.parse(JSON.stringify(parseToml(`value = ${isEnclosed ? text : `{ ${text} }`}`).value)),
    () => readFlatTable(text.replace(/^\{(.*)\}$/s, "$1").trim()),
  ];
  for (const read of readers) {
    try {
      return read();
    } catch {
      // The next reader may know this form.
    }
  }
  throw new WeirError(400, `${name}: expected ${FORMS}, got ${show(typed)}`);
}

function readFlatTable(text: string): object {
  const fields = new Map<string, string>();
  for (const part of text.split(BETWEEN_FIELDS)) {
    const [, name, , value = ""] = FIELD.exec(part) ?? [];
    if (!name || fields.has(name)) throw new SyntaxError("not a flat table");
    fields.set(name, value);
  }
  return Object.fromEntries(fields);
}
