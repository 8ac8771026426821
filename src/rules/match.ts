import { isDisguised, pathsOf } from "./canonical-path.ts";
import type { Match } from "./checks.ts";
import { holds, holdsWithBody } from "./conditions.ts";
import type { Certainty } from "./expectations.ts";
import { canonicalHostOf } from "./origins.ts";
import type { Params, PathPattern } from "./pattern.ts";
import { isPreflight, methodOverridesOf, type ParsedRequest, perRequest } from "./request.ts";
import { type AccessRule, type CountingRule, dependsOnBody } from "./rule.ts";

const hostnameOf = perRequest(({ url }) => canonicalHostOf(url));

/**
 * The path's named parts if the rule applies to this request. Doubt about what the origin will make of a request
 * always counts against the request. So a request that may be in the scope of a limit or a denial is in it, and
 * is excepted only if it surely should be. For a rule that allows, it is the other way round.
 */
export function matchRule(rule: AccessRule | CountingRule, request: ParsedRequest): Params | undefined {
  const { action, hosts, paths, exceptPaths, when, unless } = rule;
  const toApply = action === "allow" ? "surely" : "possibly";
  const toExcept = action === "allow" ? "possibly" : "surely";

  if (hosts && !hosts.some((match) => match(hostnameOf(request)))) return undefined;
  if (!hasMethod(rule, request)) return undefined;
  const params = paths ? matchPaths(paths, request, toApply, exceptPaths) : {};
  if (!params || (exceptPaths && matchPaths(exceptPaths, request, toExcept))) return undefined;
  if (when && !when.some((condition) => holds(condition, request, toApply))) return undefined;
  return unless?.some((condition) => holds(condition, request, toExcept)) ? undefined : params;
}

/** Whether a rule that matches still applies once the body is taken into account. */
export const fitsBody = async (rule: CountingRule, request: ParsedRequest) =>
  !dependsOnBody(rule) || holdsWithBody(rule.when ?? [], request);

/** Whether a rule that matches gives the request its priority. Going first is a favour, and so is as strict as allowing. */
export const givesPriority = (rule: CountingRule, request: ParsedRequest) =>
  rule.priority === "last" || matchRule({ ...rule, action: "allow", cause: "" }, request) !== undefined;

/** Most rules count by address, or count everybody together. Their keys need no reading, and so no promises. */
export function plainMatchOf(rule: CountingRule, { visitor }: ParsedRequest): Match | undefined {
  const kind =
    rule.keySources.length === 1 && !rule.planClaim && !dependsOnBody(rule) && rule.keySources[0]?.kind;
  if (kind === "ip") return { rule, key: visitor.key };
  return kind === "global" ? { rule, key: "global" } : undefined;
}

function hasMethod({ action, methods }: AccessRule | CountingRule, request: ParsedRequest): boolean {
  // Preflights have a limit of their own, since refusing one would hide the refusal of the request behind it.
  if (!methods) return action !== "count" || !isPreflight(request);
  const isNamed = (method: string) => methods.has(method);
  if (action === "allow") return isNamed(request.facts.method) && methodOverridesOf(request).every(isNamed);
  return isNamed(request.facts.method) || methodOverridesOf(request).some(isNamed);
}

function matchPaths(
  patterns: PathPattern[],
  request: ParsedRequest,
  certainty: Certainty,
  exceptions: PathPattern[] = [],
): Params | undefined {
  const { raw, canonical, readings, scripts } = pathsOf(request);
  if (certainty === "surely") {
    const isPlainly = firstMatch(patterns, "matchRaw", raw) && !isDisguised(raw);
    return isPlainly ? firstMatch(patterns, "matchCanonical", canonical) : undefined;
  }
  for (const path of readings) {
    const params = firstMatch(patterns, "matchCanonical", path);
    if (params) return params;
  }
  for (const script of scripts) {
    // A pattern such as "/users/:id" would match without the extension too, and so names no script.
    const naming = patterns.filter((one) => !one.matchCanonical(script.replace(/\.(?=\w+$)/, "_")));
    const params = firstMatch(naming, "matchCanonical", script);
    // A rule for "*.php" that excepts "/index.php" is not meant for "/index.php/page".
    if (params && !firstMatch(exceptions, "matchCanonical", script)) return params;
  }
  return raw === canonical ? undefined : firstMatch(patterns, "matchRaw", raw);
}

function firstMatch(patterns: PathPattern[], form: "matchRaw" | "matchCanonical", path: string) {
  for (const pattern of patterns) {
    const params = pattern[form](path);
    if (params) return params;
  }
  return undefined;
}
