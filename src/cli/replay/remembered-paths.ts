import { BoundedMap } from "../../limiter/bounded-map.ts";
import type { Params, PathPattern } from "../../rules/pattern.ts";
import type { Rule } from "../../rules/rule.ts";

const MAX_PATHS = 256;
const MAX_PATH_CHARACTERS = 200;

/** The same rule, but quicker on a log, where the same few paths come again and again and some patterns need RE2. */
export function withRememberedPaths(rule: Rule): Rule {
  return { ...rule, paths: rule.paths?.map(rememberingPattern) };
}

function rememberingPattern({ names, matchRaw, matchCanonical }: PathPattern): PathPattern {
  return { names, matchRaw: remembering(matchRaw), matchCanonical: remembering(matchCanonical) };
}

function remembering(match: PathPattern["matchRaw"]): PathPattern["matchRaw"] {
  const results = new BoundedMap<string, Params | undefined>(MAX_PATHS);
  return (path) => {
    if (path.length > MAX_PATH_CHARACTERS) return match(path);
    if (!results.has(path)) results.set(path, match(path));
    return results.get(path);
  };
}
