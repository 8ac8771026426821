import type { Variables } from "./variables.ts";

/** Undoes a server's escapes in one value. */
export type Decode = (value: string) => string;
/** Returns undefined for a line that is not in the format. */
export type TextFormat = (line: string) => Variables | undefined;

const VARIABLE = /\$(\w+|\{\w+\})/;
const WORD = String.raw`[\w.:%[\]-]{1,255}`;
const TIME = String.raw`[\w/:.+-]{1,40}(?: [+-]\d{4})?`;
const DATE = String.raw`\d{4}-\d\d-\d\d|\d\d/\w{3}/\d{4}`;

/** What these values look like. Any other runs up to the character that follows it in the format. */
const SHAPES: Record<string, string> = {
  remote_addr: `${WORD}(?:, ?${WORD}){0,99}`,
  remote_port: String.raw`\d{1,5}|-`,
  status: String.raw`\d{1,3}|-1?`,
  body_bytes_sent: String.raw`\d+|-`,
  time_local: TIME,
  time_iso8601: TIME,
  start_time: TIME,
  date: DATE,
  start_date: DATE,
  clock: String.raw`\d\d:\d\d:\d\d(?:\.\d{1,9})?`,
  fraction: String.raw`\d{1,9}`,
  zone: String.raw`Z|[+-]\d\d:?\d\d`,
  // The visitor chooses the user name, which may hold spaces and even a date in brackets. But servers escape its quotes.
  remote_user: String.raw`""|(?:[^"\\]|\\.)*?`,
  // This is Weir's own, and stands for any further fields.
  more: String.raw`(?:[\s"].*)?`,
};
/** What these look like where no quotes are around them, although they may hold the space that follows them. */
const SPACED_SHAPES: Record<string, string> = {
  request: String.raw`\S+ \S+ HTTP/[\d.]+|\S*`,
  http_user_agent: ".*?",
};
const LIST = /^upstream_|_forwarded_for$/;
/** Only these may follow another variable directly, as they begin with one of these characters. */
const FIRST_CHARACTERS: Record<string, string> = { request_uri: "/", uri: "/", more: ' "' };

const literally = (text: string) => text.replace(/[$()*+.?[\\\]^{|}-]/g, "\\$&");

/** Compiles the text of nginx's `log_format` into one regular expression. */
export function textFormatOf(text: string, decode: Decode = withoutBackslashes): TextFormat {
  const [start = "", ...rest] = text.trim().split(VARIABLE);
  const names = variablesOf(text);
  const literals = rest.filter((_piece, at) => at % 2 === 1);
  const fields = names.map((name, at) => {
    const [literal = "", next] = [literals[at], names[at + 1]];
    const ends = literal[0] ?? (next === undefined ? " " : FIRST_CHARACTERS[next]);
    if (ends === undefined && !SHAPES[name]) throw new Error(`nothing stands between $${name} and $${next}`);
    // Lines are trimmed, so an empty last value takes the space before it away.
    const mayBeTrimmed = at === names.length - 2 && /^\s+$/.test(literal);
    const pattern = patternOf(name, ends ?? "", literal, decode === withoutBackslashes);
    return `(${pattern})${mayBeTrimmed ? `(?:${literal}|$)` : literally(literal)}`;
  });
  const expression = RegExp(`^${literally(start)}${fields.join("")}$`, "s");

  // Thousands of lines wait to be sorted, and few are asked for a header later. So only the latest keeps its values.
  let latest: { line?: Line; values: string[] } = { values: [] };
  class Line {
    constructor(readonly wholeText: string) {}
  }
  for (const name of new Set(names)) {
    const group = names.indexOf(name) + 1;
    // Further fields keep their escapes, or a quote inside one would look like its end.
    const read = name === "more" ? asWritten : decode;
    Object.defineProperty(Line.prototype, name, {
      get(this: Line) {
        if (latest.line !== this) latest = { line: this, values: expression.exec(this.wholeText) ?? [] };
        return read(latest.values[group] as string);
      },
    });
  }
  return (line) => {
    const values = expression.exec(line);
    if (!values) return undefined;
    latest = { line: new Line(line), values };
    return latest.line as unknown as Variables;
  };
}

export const variablesOf = (text: string) =>
  text.split(VARIABLE).flatMap((piece, at) => (at % 2 === 1 ? piece.replace(/[{}]/g, "").toLowerCase() : []));

/** No character can be matched in two ways by a value that runs up to `ends`, so a match that fails does so quickly. */
function patternOf(name: string, ends: string, literal: string, hasBackslashes: boolean): string {
  const isSpaced = ends === " ";
  // Where commas part the fields, only those with a space after them can be a list's.
  if (name === "remote_addr" && ends === ",") return `${WORD}(?:, ${WORD}){0,99}`;
  const shape = SHAPES[name] ?? (isSpaced && SPACED_SHAPES[name]);
  if (typeof shape === "string") return shape;
  // Where quotes are not escaped, one ends a value only with what follows it. A user agent may hold even that.
  if (!hasBackslashes && ends === '"')
    return name === "http_user_agent" ? ".*?" : `(?:(?!${literally(literal)}).)*`;
  const plain = `[^${literally(ends)}${hasBackslashes ? String.raw`"\\` : ""}]*`;
  const value = hasBackslashes ? String.raw`${plain}(?:\\.${plain})*` : plain;
  // nginx lists the servers that it has tried as "a, b : c".
  return isSpaced && LIST.test(name) ? `${value}(?:(?:(?<=,) | : )${value}){0,20}` : value;
}

export const asWritten: Decode = (value) => value;

const ESCAPE = /(?:\\x[\da-fA-F]{2})+|\\u[\da-fA-F]{4}|\\["\\bfnrtv]/g;

/** Undoes the escapes that Apache and nginx write. All but two kinds are JSON's. */
export function withoutBackslashes(value: string): string {
  if (!value.includes("\\")) return value;
  return value.replace(ESCAPE, (escaped) => {
    if (escaped.startsWith("\\x")) return fromHex(escaped.replaceAll("\\x", ""));
    return escaped === "\\v" ? "\v" : JSON.parse(`"${escaped}"`);
  });
}

/** Each escape is one byte, and one character may take several. */
export const fromHex = (digits: string) => Buffer.from(digits, "hex").toString();
