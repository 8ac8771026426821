import { Invalid, show } from "../invalid.ts";

/** A piece of a pattern, as the URLPattern standard divides it. Plain text is a prefix and nothing else. */
export interface Part {
  prefix: string;
  name?: string;
  /** What the variable piece matches, as a regular expression. */
  expression?: string;
  suffix: string;
  modifier: "" | "?" | "*" | "+";
}

const TEXT = /^(?:\\.|[^\\{}():*?+])+/;
const NAME = /^:([A-Za-z_]\w*)/;
const EXPRESSION = /^\(((?:\\.|[^\\()]|\(\?:(?:\\.|[^\\()])*\))+)\)/;

/** What a plain `:name` matches. */
export const segmentOf = (separator: "/" | ".") => `[^${separator}]+?`;

const ESCAPE_OR_EXPRESSION = String.raw`\\.|\((?:\\.|[^\\()]|\((?:\\.|[^\\()])*\))*\)`;

/** What a form's named groups matched. `whole` is all of the match. */
export type Groups = { whole: string } & Partial<Record<string, string>>;

/** Replaces each match of `form`, but none that is escaped or stands within a regular expression's brackets. */
export function rewriteOutsideExpressions(source: string, form: string, write: (groups: Groups) => string) {
  return source.replace(
    new RegExp(`(?<whole>${form})|${ESCAPE_OR_EXPRESSION}`, "g"),
    (text, whole, ...rest) => (whole === undefined ? text : write(rest.at(-1))),
  );
}

/** Reads URLPattern syntax. `separator` is what a `:name` stops at. */
export function readParts(source: string, separator: "/" | "."): Part[] {
  let rest = source;
  const take = (token: RegExp) => {
    const match = token.exec(rest);
    rest = rest.slice(match?.[0].length ?? 0);
    return match?.at(-1);
  };
  const takeText = () => take(TEXT)?.replace(/\\(.)/g, "$1") ?? "";
  const takeModifier = () => (take(/^[?*+]/) ?? "") as Part["modifier"];
  const takeVariable = () => {
    const name = take(NAME);
    const expression = take(EXPRESSION) ?? (name ? segmentOf(separator) : take(/^\*/) && ".*");
    return { name, expression };
  };
  const stuck = () => new Invalid(`expected URLPattern syntax, but cannot read ${show(rest || source)}`);

  const parts: Part[] = [];
  while (rest) {
    if (take(/^\{/)) {
      const group = { prefix: takeText(), ...takeVariable(), suffix: takeText() };
      if (!take(/^\}/)) throw stuck();
      parts.push({ ...group, modifier: takeModifier() });
      continue;
    }
    const text = takeText();
    const variable = takeVariable();
    if (!text && !variable.expression) throw stuck();
    // The slash before a variable belongs to it, so that "/users/:id?" matches "/users".
    const prefix = variable.expression && separator === "/" && text.endsWith("/") ? "/" : "";
    if (text !== prefix)
      parts.push({ prefix: text.slice(0, text.length - prefix.length), suffix: "", modifier: "" });
    if (variable.expression) parts.push({ prefix, ...variable, suffix: "", modifier: takeModifier() });
  }

  const names = parts.flatMap(({ name }) => name ?? []);
  if (new Set(names).size < names.length) throw new Invalid(`uses one :name twice in ${show(source)}`);
  return parts;
}
