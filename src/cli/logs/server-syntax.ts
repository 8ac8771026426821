/* Turns a format as it stands in nginx's or Apache's configuration into plain text with nginx's variables. */

const STRING = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
/** A directive, or what is left of one without its first words. Other text in double quotes has those in the log too. */
const DIRECTIVE = RegExp(
  String.raw`^(?:log_format|LogFormat|CustomLog)\s|^(?:[\w-]+\s+)?(?:escape=|')|^(?:${STRING})(?:\s+[\w-]+)?\s*;?$`,
  "is",
);
const TOKEN = RegExp(String.raw`${STRING}|#[^\n]*|;|(?:\$\{\w+\}|[^\s;])+`, "gs");

export function readServerSyntax(typed: string): { text: string; isEscaped: boolean } {
  const source = typed.replace(/\\\r?\n/g, "").trim();
  const tokens: string[] = DIRECTIVE.test(source) ? [...(source.match(TOKEN) ?? []), ";"] : [];
  const words = tokens.slice(0, tokens.indexOf(";")).filter((token) => !token.startsWith("#"));
  if (words.filter((word) => /^LogFormat$/i.test(word)).length > 1)
    throw new Error("it has several LogFormat lines, and can take only the one that wrote the log");
  // The other words are the directive, the format's name and its options, or in Apache a log's path.
  const pieces = words.slice(Math.max(0, words.findIndex(isPiece))).filter(isPiece);
  const whole = tokens.length > 0 ? pieces.map((piece) => piece.replace(/^(["'])(.*)\1$/s, "$2")) : [source];
  const text = whole.join("").replace(/\\(["'\\t])/g, (_escape, one) => (one === "t" ? "\t" : one));
  const nginxText = /\$[a-z{]/i.test(text) ? text : text.replace(APACHE_FIELD, fromApache);
  return {
    text: nginxText.replace(
      /\$\{?uri\}?\$\{?(?:is_args\}?\$\{?)?(?:args|query_string)\}?/,
      variable("request_uri"),
    ),
    isEscaped: !words.includes("escape=none"),
  };
}

const variable = (name: string) => `\${${name}}`;

const isPiece = (word: string, at: number, words: string[]) =>
  /^["']|[$%]/.test(word) && !/^CustomLog$/i.test(words[at - 1] ?? "");

const APACHE_FIELD = /%[<>]?(!?[\d,]*)(?:\{([^}]*)\})?[<>]?(\^t[io]|[a-zA-Z%])/g;
const APACHE_VARIABLES: Record<string, string> = {
  a: "remote_addr",
  h: "remote_host",
  "c a": "remote_host",
  "remote p": "remote_port",
  u: "remote_user",
  r: "request",
  m: "request_method",
  U: "uri",
  q: "args",
  s: "status",
  b: "body_bytes_sent",
  V: "host",
  v: "server_name",
  T: "request_time",
  "s T": "request_time",
  "ms T": "request_ms",
  "us T": "request_us",
  D: "request_us",
  "msec_frac t": "fraction",
  "usec_frac t": "fraction",
};

function fromApache(_field: string, statuses: string, argument: string | undefined, letter: string): string {
  if (letter === "%") return "%";
  // A field that is logged only for some statuses does not tell whether it was absent.
  if (statuses) return variable("other");
  if (letter === "t" && !argument?.endsWith("_frac")) return timeFromApache(argument);
  const header = argument?.replace(/\W/g, "_");
  if (letter === "i" || letter === "o") return variable(`${letter === "i" ? "http" : "sent_http"}_${header}`);
  return variable(APACHE_VARIABLES[argument ? `${argument} ${letter}` : letter] ?? "other");
}

/** Apache logs when a request came, unless it is told otherwise. */
function timeFromApache(argument = ""): string {
  const [time, date] = argument.startsWith("end")
    ? [variable("time_local"), variable("date")]
    : [variable("start_time"), variable("start_date")];
  const format = argument.replace(/^(?:begin|end):?/, "");
  if (format === "") return `[${time}]`;
  if (/^(?:[mu]?sec|%s)$/.test(format)) return time;
  const parts = format
    .replace(/%F|%Y-%m-%d|%d\/%b\/%Y/, () => date)
    .replace(/%T|%H:%M:%S/, variable("clock"));
  return parts.replace("%z", variable("zone")).replace(/%\w/g, variable("other"));
}
