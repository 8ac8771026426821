import { existsSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { type ParseError, parse as parseJsonc, printParseErrorCode } from "jsonc-parser";
import { parse as parseToml, TomlError } from "smol-toml";
import { isTable, type Table } from "../../config/values.ts";

/* Wrangler can read its own file, but takes over a second to load, and a replay must work without it. */

/** In wrangler's order: a JSON file in any folder above wins over a TOML file that is nearer. */
export const FILE_NAMES = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];

/** A var as it is written where only text can go: on a command line, or in an environment. */
export const varAsText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));

/** A path as messages give it: from the current folder, unless it lies outside. */
export function shownPath(path: string): string {
  const fromHere = relative(".", path);
  return fromHere.startsWith("..") ? resolve(path) : fromHere || ".";
}

/** The folder itself, and then each one above it. */
export function foldersUpFrom(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersUpFrom(dirname(folder))];
}

export function findWranglerFile(named?: string): string {
  if (named !== undefined) return resolve(named);
  const folders = foldersUpFrom(process.cwd());
  const found = FILE_NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (found) return found;
  throw new Error(
    'There is no wrangler.toml, wrangler.json or wrangler.jsonc in this folder or above it. Name a file with --config, or start a project with "weir init".',
  );
}

/** Reads the file as TOML or as JSON with comments. A file with another ending, such as a pipe, may hold either. */
export function readWranglerFile(path: string): Table {
  const text = readText(path);
  const isJson = /\.jsonc?$/i.test(path) || (!/\.toml$/i.test(path) && text.trimStart().startsWith("{"));
  const content = isJson ? readJson(text, path) : readToml(text, path);
  if (!isTable(content)) throw new Error(`${shownPath(path)}: expected an object with the field "vars"`);
  // Vars reach a Worker as JSON, so a date in TOML arrives as text.
  return JSON.parse(JSON.stringify(content));
}

function readText(path: string): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    const { code = "", message } = error as NodeJS.ErrnoException;
    const causes: Record<string, string> = {
      ENOENT: "no such file",
      EISDIR: "expected a file, got a folder",
    };
    throw new Error(`${shownPath(path)}: ${causes[code] ?? message}`);
  }
}

function readToml(text: string, path: string): unknown {
  try {
    return parseToml(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the file, which may hold a secret.
    const [cause = ""] = error.message.split("\n");
    const hint = /invalid (value|number)/.test(cause) ? '. Text needs quotes, as in period = "15m"' : "";
    throw new Error(`${shownPath(path)}, line ${error.line}: ${cause}${strayIn(text, error.line) ?? hint}`);
  }
}

function readJson(text: string, path: string): unknown {
  const errors: ParseError[] = [];
  const content = parseJsonc(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (!first) return content === undefined ? {} : content;
  const line = text.slice(0, first.offset).split("\n").length;
  const cause = printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
  throw new Error(
    `${shownPath(path)}, line ${line}: Invalid JSON: ${cause.toLowerCase()}${strayIn(text, line) ?? ""}`,
  );
}

/** These come with text that was pasted from a page or a chat. They are hard to see, and wrangler refuses them too. */
const STRAYS: [RegExp, string][] = [
  [/^\s*```/, "a Markdown fence"],
  [/[\u00a0\u202f]/, "a no-break space"],
  [/[\u2018\u2019\u201c\u201d]/, "curly quotes"],
  [/\r./, "a carriage return with no line feed"],
];

function strayIn(text: string, lineNumber: number): string | undefined {
  const line = text.split("\n")[lineNumber - 1] ?? "";
  const [, stray] = STRAYS.find(([pattern]) => pattern.test(line)) ?? [];
  return stray && `. This line has ${stray}`;
}
