import { rewriteOutsideExpressions, segmentOf } from "./pattern-syntax.ts";

/*
 * People copy paths from their own router, and each router has its own way to write a parameter. URLPattern would
 * take most of them for plain text, and the rule would never match.
 */

const NAME = String.raw`([A-Za-z_]\w*(?:-\w{2,})*)`;
const REST = ".*";
const INTEGER = String.raw`[+-]?\d+`;
const TYPE = "(int|long|path|str|string|slug|uuid|guid|alpha|bool|float|double|decimal|datetime)";
const EXPRESSIONS_BY_TYPE: Record<string, string> = { int: INTEGER, long: INTEGER, path: REST };
/** A regular expression in braces, which may have a count in braces of its own. */
const CONSTRAINT = String.raw`((?:[[(]|\\[dwS]|\.[*+])(?:[^{}]|\{[\d,]+\})*)`;

interface Parameter {
  name: string;
  /** What the parameter matches. By default it matches one segment. */
  expression?: string;
  isOptional?: boolean;
}

const plain = (name: string): Parameter => ({ name });
const optional = (name: string): Parameter => ({ name, isOptional: true });
const rest = (name: string): Parameter => ({ name, expression: REST, isOptional: true });
const typed = (name: string, type: string): Parameter => ({ name, expression: EXPRESSIONS_BY_TYPE[type] });
const constrained = (name: string, expression: string): Parameter => ({
  name,
  expression: expression.replace(/(?<!\\)\((?!\?)/g, "(?:"),
});

/** Braces with a "?" or "+" after them are URLPattern's own, as in `/book{s}?`. */
const inBraces = (inside: string) => String.raw`\{${inside}\}(?![?+])`;

const FORMS: [form: string, read: (first: string, second: string) => Parameter][] = [
  // Django's re_path.
  [String.raw`\(\?P?<${NAME}>([^()]+)\)`, constrained],
  // Hono.
  [String.raw`:${NAME}\{${CONSTRAINT}\}(?![?+*])`, constrained],
  // OpenAPI, Spring, Laravel, FastAPI, ASP.NET, Go and API Gateway; Postman and template strings.
  [String.raw`\{\{${NAME}\}\}`, plain],
  [String.raw`\$?${inBraces(NAME)}`, plain],
  [inBraces(String.raw`${NAME}(?::${TYPE})?\?`), optional],
  [inBraces(`${NAME}:${TYPE}`), typed],
  [inBraces(String.raw`${NAME}:\s*${CONSTRAINT}`), constrained],
  [inBraces(String.raw`\*\*?${NAME}`), rest],
  [inBraces(String.raw`${NAME}(?:\.\.\.|\+)`), rest],
  // Django and Flask.
  [`<${NAME}>`, plain],
  [String.raw`<(\w+):${NAME}>`, (type, name) => typed(name, type)],
  // Next.js, Nuxt and SvelteKit.
  [String.raw`(?<=/)\[\[?\.\.\.${NAME}\]\]?`, rest],
  [String.raw`(?<=/)\[\[${NAME}\]\]`, optional],
  [String.raw`(?<=/)\[${NAME}\](?=$|[/.])`, plain],
  // Remix, Rails and Express 5. Only the usual names are taken, as `/$batch` and `/*css` mean what they say.
  [String.raw`(?<=/)\$(id|slug|name|\w+(?:Id|_id|Slug|Name))(?=$|/)`, plain],
  [String.raw`(?<=/)\*(path|filepath|splat|rest)$`, rest],
];

/** The pattern in URLPattern's syntax. `separator` is what a parameter stops at. */
export function fromRouterSyntax(source: string, separator: "/" | "."): string {
  const names = new Set<string>();

  function write({ name: typedName, expression = segmentOf(separator), isOptional }: Parameter): string {
    const name = typedName.replaceAll("-", "_");
    // A pattern may not use one name twice, so a repeated one goes unnamed.
    const label = names.has(name) ? "" : `:${name}`;
    names.add(name);
    return `${label}(${expression})${isOptional ? "?" : ""}`;
  }

  return FORMS.reduce(
    (pattern, [form, read]) =>
      rewriteOutsideExpressions(pattern, form, (_text, first = "", second = "") =>
        write(read(first, second)),
      ),
    // This is how `rails routes` prints an optional extension.
    source.replace(/\(\.:format\)$/, "{.:format}?"),
  );
}
