import { isDisguised } from "./canonical-path.ts";
import { holds } from "./conditions.ts";
import type { Certainty } from "./expectations.ts";
import type { Params, PathPattern } from "./pattern.ts";
import type { Rule } from "./rule.ts";
import type { Visit } from "./visit.ts";

/**
 * The path's named parts if the rule applies to this visit. Doubt about what the origin will make of a request
 * always counts against the request. So a request that may be in the scope of a limit or a denial is in it, and
 * is excepted only if it surely should be. For a rule that allows, it is the other way round.
 */
export function matchRule(rule: Rule, visit: Visit): Params | undefined {
  const { action, hosts, paths, exceptPaths, when, unless } = rule;
  const toApply = action === "allow" ? "surely" : "possibly";
  const toExcept = action === "allow" ? "possibly" : "surely";

  if (hosts && !hosts.some((match) => match(visit.hostname))) return undefined;
  if (!hasMethod(rule, visit)) return undefined;
  const params = paths ? matchPaths(paths, visit, toApply, exceptPaths) : {};
  if (!params || (exceptPaths && matchPaths(exceptPaths, visit, toExcept))) return undefined;
  if (when && !holds(when, visit, toApply)) return undefined;
  return unless && holds(unless, visit, toExcept) ? undefined : params;
}

function hasMethod({ action, methods }: Rule, visit: Visit): boolean {
  // Preflights have a limit of their own, since refusing one would hide the refusal of the request behind it.
  if (!methods) return action !== "count" || !visit.isPreflight;
  const isNamed = (method: string) => methods.has(method);
  if (visit.isPreflight) return isNamed(visit.method);
  if (action === "allow") return isNamed(visit.method) && visit.methodOverrides.every(isNamed);
  return isNamed(visit.method) || visit.methodOverrides.some(isNamed);
}

function matchPaths(
  patterns: PathPattern[],
  visit: Visit,
  certainty: Certainty,
  exceptions: PathPattern[] = [],
): Params | undefined {
  const { rawPath, canonicalPath } = visit;
  if (certainty === "surely") {
    const isPlainly = firstMatch(patterns, "matchRaw", rawPath) && !isDisguised(rawPath);
    return isPlainly ? firstMatch(patterns, "matchCanonical", canonicalPath) : undefined;
  }
  for (const path of visit.pathReadings) {
    const params = firstMatch(patterns, "matchCanonical", path);
    if (params) return params;
  }
  for (const script of visit.scripts) {
    // A pattern such as "/users/:id" would match without the extension too, and so names no script.
    const naming = patterns.filter(
      ({ matchCanonical }) => !matchCanonical(script.replace(/\.(?=\w+$)/, "_")),
    );
    const params = firstMatch(naming, "matchCanonical", script);
    // A rule for "*.php" that excepts "/index.php" is not meant for "/index.php/page".
    if (params && !firstMatch(exceptions, "matchCanonical", script)) return params;
  }
  return rawPath === canonicalPath ? undefined : firstMatch(patterns, "matchRaw", rawPath);
}

function firstMatch(patterns: PathPattern[], form: "matchRaw" | "matchCanonical", path: string) {
  for (const pattern of patterns) {
    const params = pattern[form](path);
    if (params) return params;
  }
  return undefined;
}
