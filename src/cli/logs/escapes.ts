const ESCAPE = /(?:\\x[\da-fA-F]{2})+|\\u[\da-fA-F]{4}|\\["\\bfnrtv]/g;
const CONTROLS: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Undoes the escapes that Apache and nginx write inside a quoted field. */
export function unescapeField(field: string): string {
  return field.includes("\\") ? field.replace(ESCAPE, textOf) : field;
}

function textOf(escaped: string): string {
  const kind = escaped.charAt(1);
  // Each \xNN is one byte, and one character may take several.
  if (kind === "x") return Buffer.from(escaped.replaceAll("\\x", ""), "hex").toString();
  if (kind === "u") return String.fromCharCode(Number.parseInt(escaped.slice(2), 16));
  return CONTROLS[kind] ?? kind;
}
