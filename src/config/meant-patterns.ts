import { type Groups, rewriteOutsideExpressions as rewrite } from "../rules/pattern-syntax.ts";
import { fromRouterSyntax } from "../rules/router-syntax.ts";

/* A regular expression or a shell's glob is often valid as a pattern too, and then matches nothing that was meant. */

/** No pattern holds this character, so it can mark where one is split. */
const CUT = "\0";
/** Each pair of braces multiplies the number of patterns, so only this many pairs are expanded. */
const MAX_EXPANDED_BRACES = 3;

/** What to write in place of a pattern that is in another syntax, or nothing if it is not. */
export function patternsMeantBy(typed: string, separator: "/" | "."): string[] | undefined {
  const source = fromRouterSyntax(typed.trim(), separator);
  const meant = expandBraces(source, MAX_EXPANDED_BRACES)
    .flatMap((pattern) => splitList(pattern, separator))
    .map((pattern) => fromRegularExpression(pattern, separator));
  return meant.join(CUT) === source ? undefined : meant;
}

/** Writes one text, or a list of them, as TOML. There a backslash needs single quotes. */
export function toToml(texts: string[]): string {
  const quoted = texts.map((text) => (text.includes("\\") ? `'${text}'` : `"${text}"`)).join(", ");
  return texts.length === 1 ? quoted : `[${quoted}]`;
}

/** `*.{png,jpg}` stands for `*.png` and `*.jpg`. */
function expandBraces(source: string, depth: number): string[] {
  // After a character class, as in `[a-z]{2,3}`, braces hold a count.
  const braces = String.raw`(?<!\]|\\[dw])\{(?<choices>[^{}()\\,|]*[,|][^{}()\\]*)\}`;
  const marked = rewrite(source, braces, ({ choices }) => `${CUT}${choices}${CUT}`);
  const [before, choices, ...after] = marked.split(CUT);
  if (choices === undefined || depth === 0) return [source];
  const tail = after.map((text, index) => (index % 2 === 1 ? `{${text}}` : text)).join("");
  return choices
    .split(/[,|]/)
    .flatMap((choice) => expandBraces(`${before}${choice.trim()}${tail}`, depth - 1));
}

/** A comma or a space can be part of a path, so it divides only where another path starts. */
function splitList(source: string, separator: string): string[] {
  const divider = separator === "/" ? String.raw`\||,\s*(?=[/*])|\s+(?=/)` : "[|,]";
  const patterns = rewrite(source, divider, () => CUT).split(CUT);
  return patterns.map((pattern) => pattern.trim()).filter(Boolean);
}

function fromRegularExpression(source: string, separator: string): string {
  const characterClass = String.raw`(?:\[(?!\d*\])[^\]]+\]|\\[dwDW])(?:[*+?]|\{[\d,]+\})?`;
  const steps: [form: string, write: (groups: Groups) => string][] = [
    [String.raw`^\^|\$$`, () => ""],
    [String.raw`(?<=.)/\?$`, () => ""],
    // After a name, as in `/favicon.*`, a dot and a star are a good pattern.
    [String.raw`(?<=^|/)\.[*+]|\.[*+](?=\\\.)`, () => "*"],
    [characterClass, ({ whole }) => `(${whole})`],
    // To nginx, the host `.example.com` is that name and all below it.
    [String.raw`^\.`, () => (separator === "." ? "{*.}?" : ".")],
  ];
  return steps.reduce((pattern, [form, write]) => rewrite(pattern, form, write), source);
}
