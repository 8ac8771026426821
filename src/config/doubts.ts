import { rewriteOutsideExpressions as rewrite } from "../rules/pattern-syntax.ts";
import { fromRouterSyntax } from "../rules/router-syntax.ts";

/*
 * A regular expression or a shell's glob is often valid as a pattern too, and then matches nothing that was meant.
 * That is no error, since a deployed Worker must go on serving. It stops `npm start` and `npm run deploy` instead.
 */

const SEPARATORS = { path: "/", exceptPath: "/", host: "." } as const;
type PatternField = keyof typeof SEPARATORS;

/** No pattern holds this character, so it can mark where one is split. */
const CUT = "\0";
/** Each pair of braces multiplies the patterns, so only so many are spelled out. */
const MAX_EXPANDED_BRACES = 3;

/** What is probably not meant in these rules, which are valid. Each doubt names its field. */
export function doubtsAbout(
  statedRules: { [Field in PatternField]?: string | readonly string[] }[],
): string[] {
  return statedRules.flatMap((rule, index) =>
    (Object.keys(SEPARATORS) as PatternField[]).flatMap((field) =>
      [rule[field] ?? []].flat().flatMap((pattern) => {
        const advice = adviceOn(pattern, field);
        if (!advice) return [];
        const cause = `${quote(pattern)} looks like a regular expression or a list, but is read as plain text`;
        return `RULES[${index}].${field}: ${cause}; ${advice}. To mean a sign itself, put a backslash before it`;
      }),
    ),
  );
}

/** What to write in place of a pattern that is in another syntax, or nothing if it is not. */
export function adviceOn(typed: string, field: PatternField): string | undefined {
  const separator = SEPARATORS[field];
  const source = fromRouterSyntax(typed.trim(), separator);
  const meant = expandBraces(source, MAX_EXPANDED_BRACES)
    .flatMap((pattern) => splitList(pattern, separator))
    .map((pattern) => fromRegularExpression(pattern, separator));
  if (meant.join(CUT) === source) return undefined;
  return `write ${meant.length === 1 ? quote(meant[0] as string) : `[${meant.map(quote).join(", ")}]`}`;
}

/** As TOML takes it, where a backslash needs single quotes. */
const quote = (pattern: string) => (pattern.includes("\\") ? `'${pattern}'` : `"${pattern}"`);

/** `*.{png,jpg}` stands for `*.png` and `*.jpg`. */
function expandBraces(source: string, depth: number): string[] {
  // After a character class, as in `[a-z]{2,3}`, braces hold a count.
  const braces = String.raw`(?<!\]|\\[dw])\{([^{}()\\,|]*[,|][^{}()\\]*)\}`;
  const marked = rewrite(source, braces, (_text, choices) => `${CUT}${choices}${CUT}`);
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
  const steps: [form: string, write: (text: string) => string][] = [
    [String.raw`^\^|\$$`, () => ""],
    [String.raw`(?<=.)/\?$`, () => ""],
    // After a name, as in `/favicon.*`, a dot and a star are a good pattern.
    [String.raw`(?<=^|/)\.[*+]|\.[*+](?=\\\.)`, () => "*"],
    [characterClass, (text) => `(${text})`],
    // To nginx, the host `.example.com` is that name and all below it.
    [String.raw`^\.`, (dot) => (separator === "." ? "{*.}?" : dot)],
  ];
  return steps.reduce((pattern, [form, write]) => rewrite(pattern, form, write), source);
}
