import { perRequest } from "./request.ts";

const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });

/** Decodes once. Unlike `decodeURIComponent` it never throws, so a stray `%` cannot hide the rest. */
export function percentDecode(text: string): string {
  return text.replace(/(?:%[0-9a-f]{2})+/gi, (escapes) =>
    decoder.decode(Uint8Array.from(escapes.slice(1).split("%"), (hex) => Number.parseInt(hex, 16))),
  );
}

export const canonicalText = (text: string) => percentDecode(text).toLowerCase();

/** Most paths have nothing to decode, fold or resolve. */
const ALREADY_CANONICAL = /^(?:\/[a-z\d_-][a-z\d._-]*){1,20}$/;

/** Returns one spelling for all the paths that a lenient origin would take for the same path. */
export function canonicalPath(rawPath: string): string {
  if (ALREADY_CANONICAL.test(rawPath)) return rawPath;
  const segments = canonicalText(rawPath).split(/[/\\]/);
  return resolve(segments.map((segment) => segment.replace(/[;\0].*/s, "").trim()));
}

/** Where origins might take this path to lead, in canonical spelling. The canonical path comes first. */
export function readingsOf(rawPath: string): string[] {
  const canonical = canonicalPath(rawPath);
  if (!/[%;]/.test(rawPath)) return [canonical];
  const parametersDroppedFirst = canonicalPath(rawPath.replace(/;[^/]*/g, ""));
  const parametersKept = resolve(canonicalText(rawPath).split("/"));
  const escapedSlashesKept = resolve(
    rawPath.split("/").map((segment) => canonicalText(segment).replaceAll("/", "%2f")),
  );
  return [...new Set([canonical, parametersDroppedFirst, parametersKept, escapedSlashesKept])];
}

/** Matches the end of a script's name where more of the path follows. */
const SCRIPT_END = /\.(?:php\d?|phtml|f?cgi|pl|py|asp|as[phm]x|jsp|cf[mc])(?=\/)/g;
/** A folder may be named like a script too, but no site has many of those in one path. */
const MAX_SCRIPTS = 3;

/** The scripts that an origin might run for a longer path, as PHP runs "/login.php" for "/login.php/x". */
function scriptsIn(path: string): string[] {
  if (path.search(SCRIPT_END) < 0) return [];
  const ends = [...path.matchAll(SCRIPT_END)].slice(0, MAX_SCRIPTS);
  return ends.map(({ index, 0: extension }) => path.slice(0, index) + extension);
}

/** A request's path in each form that patterns are matched against. */
export const pathsOf = perRequest(({ url: { pathname: raw } }) => {
  const readings = readingsOf(raw);
  return { raw, canonical: readings[0] as string, readings, scripts: readings.flatMap(scriptsIn) };
});

/**
 * Matches, in a decoded path, a ".." segment, a parameter before a slash, another escape, or a character that may end
 * the path early.
 */
const DISGUISE = /[/\\]\.\.(?:[/\\;\s]|$)|;[^;/\\]*[/\\]|%[0-9a-f]{2}|[?#\p{Cc}]/iu;

/** Whether some origin, or a second proxy on the way to it, could end up at a quite different path. */
export const isDisguised = (rawPath: string) => DISGUISE.test(percentDecode(rawPath));

/** Whether decoding reveals a ".." segment. The URL parser has already resolved all the others. */
export const hasEscapedParent = (rawPath: string) => /[/\\]\.\.([/\\;]|$)/.test(percentDecode(rawPath));

function resolve(segments: string[]): string {
  const kept: string[] = [];
  for (const segment of segments) {
    if (segment === "..") kept.pop();
    else if (segment && segment !== ".") kept.push(segment);
  }
  return `/${kept.join("/")}`;
}
