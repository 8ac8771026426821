import { type Groups, rewriteOutsideExpressions, segmentOf } from "./pattern-syntax.ts";

/*
 * People copy paths from their own router, and each router has its own way to write a parameter. URLPattern would
 * take most of them for plain text, and the rule would never match.
 */

const NAME = String.raw`(?<name>[A-Za-z_]\w*(?:-\w{2,})*)`;
const TYPE = "(?<type>int|long|path|str|string|slug|uuid|guid|alpha|bool|float|double|decimal|datetime)";
/** A regular expression in braces, which may have a count in braces of its own. */
const CONSTRAINT = String.raw`(?<constraint>(?:[[(]|\\[dwS]|\.[*+])(?:[^{}]|\{[\d,]+\})*)`;
const REST = ".*";
const INTEGER = String.raw`[+-]?\d+`;
const EXPRESSIONS_BY_TYPE: Record<string, string> = { int: INTEGER, long: INTEGER, path: REST };

/** Braces with a "?" or "+" after them are URLPattern's own, as in `/book{s}?`. */
const inBraces = (inside: string) => String.raw`\{${inside}\}(?![?+])`;

/** A parameter is one segment, unless its form has a type or a constraint, or it takes the rest of the path. */
const FORMS: [form: string, kind?: "optional" | "rest"][] = [
  // Django's re_path.
  [String.raw`\(\?P?<${NAME}>(?<constraint>[^()]+)\)`],
  // Hono.
  [String.raw`:${NAME}\{${CONSTRAINT}\}(?![?+*])`],
  // OpenAPI, Spring, Laravel, FastAPI, ASP.NET, Go and API Gateway; Postman and template strings.
  [String.raw`\{\{${NAME}\}\}`],
  [String.raw`\$?${inBraces(NAME)}`],
  [inBraces(String.raw`${NAME}(?::${TYPE})?\?`), "optional"],
  [inBraces(String.raw`${NAME}:(?:${TYPE}|\s*${CONSTRAINT})`)],
  [inBraces(String.raw`\*\*?${NAME}`), "rest"],
  [inBraces(String.raw`${NAME}(?:\.\.\.|\+)`), "rest"],
  // Django and Flask.
  [String.raw`<(?:(?<type>\w+):)?${NAME}>`],
  // Next.js, Nuxt and SvelteKit.
  [String.raw`(?<=/)\[\[?\.\.\.${NAME}\]\]?`, "rest"],
  [String.raw`(?<=/)\[\[${NAME}\]\]`, "optional"],
  [String.raw`(?<=/)\[${NAME}\](?=$|[/.])`],
  // Remix, Rails and Express 5. Only the usual names are taken, as `/$batch` and `/*css` mean what they say.
  [String.raw`(?<=/)\$(?<name>id|slug|name|\w+(?:Id|_id|Slug|Name))(?=$|/)`],
  [String.raw`(?<=/)\*(?<name>path|filepath|splat|rest)$`, "rest"],
];

/** The pattern in URLPattern's syntax. `separator` is what a parameter stops at. */
export function fromRouterSyntax(source: string, separator: "/" | "."): string {
  const names = new Set<string>();

  function write({ name: typedName = "", type = "", constraint }: Groups, kind?: "optional" | "rest") {
    const name = typedName.replaceAll("-", "_");
    // A pattern may not use one name twice, so a repeated one goes unnamed.
    const label = names.has(name) ? "" : `:${name}`;
    names.add(name);
    if (kind) return `${label}(${kind === "rest" ? REST : segmentOf(separator)})?`;
    const expression = constraint?.replace(/(?<!\\)\((?!\?)/g, "(?:") ?? EXPRESSIONS_BY_TYPE[type];
    return `${label}(${expression ?? segmentOf(separator)})`;
  }

  return FORMS.reduce(
    (pattern, [form, kind]) => rewriteOutsideExpressions(pattern, form, (groups) => write(groups, kind)),
    // This is how `rails routes` prints an optional extension.
    source.replace(/\(\.:format\)$/, "{.:format}?"),
  );
}
