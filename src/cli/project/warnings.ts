import { existsSync } from "node:fs";
import { isIP } from "node:net";
import { VAR_NAMES } from "../../config/config.ts";
import { isLoopback, isOriginTable } from "../../config/origin.ts";
import { isTable, type Table } from "../../config/values.ts";
import { hostTypedIn, originFor } from "../../rules/origins.ts";
import { isCounting, readsTokens } from "../../rules/rule.ts";
import { bindsObject } from "./environment.ts";
import { entryOf, hostOfRoute } from "./origins.ts";
import type { Project } from "./project.ts";
import { shownPath } from "./wrangler-file.ts";

export const PLACES = new Map<string, string>([
  ...VAR_NAMES.map((name) => [name, "under [vars]"] as const),
  ...["route", "routes", "workers_dev"].map((name) => [name, "above the first [table]"] as const),
]);

/**
 * What would be deployed, but may not do what was meant. Each of these can be on purpose, so none stops a command.
 */
export function warningsAbout(project: Project): string[] {
  const { environment, code, config, servesWeir } = project;
  if (!servesWeir) return code.gaps;
  if (environment.isFragment) return [...aboutTokens(project)];
  return [
    ...code.gaps,
    ...config.doubts,
    ...aboutStrays(environment.file),
    ...aboutMain(project),
    ...aboutOrigin(project),
    ...aboutHosts(project),
    ...aboutTokens(project),
    ...aboutVars(project),
    ...aboutRuntime(project),
  ];
}

/** A line that is added at the end of a TOML file falls into its last table, where wrangler ignores it. */
function* aboutStrays(table: Table, path = ""): Iterable<string> {
  for (const [field, value] of Object.entries(table)) {
    const place = PLACES.get(field);
    const isTopLevel = /^(env\.[^.]+\.)?$/.test(path);
    if (place && !isTopLevel) yield `${path}${field} has no effect there. It belongs ${place}.`;
    if (field !== "vars")
      for (const inner of [value].flat().filter(isTable)) yield* aboutStrays(inner, `${path}${field}.`);
  }
}

function* aboutMain({ environment: { main, build, durable_objects }, code }: Project): Iterable<string> {
  for (const { class_name, script_name } of durable_objects.bindings) {
    if (main && !script_name && code.exports?.includes(class_name) === false)
      yield `${shownPath(main)} does not export ${class_name}, which durable_objects binds.`;
  }
  if (main && !existsSync(main) && !build.command) yield `main: ${shownPath(main)} does not exist.`;
  if (main && code.hasWorker === false && !build.command)
    yield `${shownPath(main)} neither exports the Weir Worker nor calls createWorker, so nothing applies RULES.`;
}

function* aboutOrigin({ config: { origins, rules }, environment }: Project): Iterable<string> {
  if (origins.length === 0) return yield "No ORIGIN is configured, so this Worker will serve only its API.";
  for (const origin of origins) {
    const [{ baseUrl, binding }, entry] = [origin, entryOf(origin, origins)];
    if (!baseUrl && !binding && environment.routes.length === 0)
      yield `${entry} = "zone" works only on a route.`;
    if (baseUrl && isLoopback(baseUrl))
      yield `${entry} is on this machine, where a deployed Worker cannot reach it.`;
    else if (baseUrl && isIP(new URL(baseUrl).hostname.replace(/^\[|\]$/g, "")))
      yield `${entry} is a bare address, which a deployed Worker cannot fetch. Give it a host name.`;
  }
  for (const host of new Set(environment.routes.map(hostOfRoute)))
    if (!host.startsWith("*") && !originFor(origins, { hostname: host }))
      yield `ORIGIN has no entry for ${host}, which is on a route, so its visitors get 404.`;
  if (rules.length === 0) yield "There are no RULES, so the proxy limits nothing.";
}

/** A host that is misspelt in a rule, or left out of it, would otherwise go unlimited without a word. */
function* aboutHosts({ config: { origins, rules, statedRules }, environment }: Project): Iterable<string> {
  if (origins.length === 0 || rules.length === 0) return;
  const isServed = (hostname: string) => originFor(origins, { hostname });
  const named = [...origins.flatMap(({ hosts }) => hosts), ...environment.routes.map(hostOfRoute)];
  for (const host of new Set(named.filter((host) => !host.startsWith("*")).filter(isServed)))
    if (!rules.some(({ hosts }) => !hosts || hosts.some((match) => match(host))))
      yield `No rule applies on ${host}, so nothing is limited there. A rule's host may be a list.`;
  for (const [index, { host = [] }] of statedRules.entries())
    for (const name of [host].flat().flatMap((typed) => hostTypedIn(typed) ?? []))
      if (!isServed(name)) yield `RULES[${index}].host: ORIGIN has no entry for ${name}.`;
}

function* aboutTokens({ config: { rules, settings } }: Project): Iterable<string> {
  if (rules.filter(isCounting).some(readsTokens) && !settings.jwt?.jwksUrl)
    yield 'A rule reads tokens, so this Worker answers 500 until "npx wrangler secret put JWT_SECRET".';
}

function* aboutVars({ environment: { name, file }, code, vars }: Project): Iterable<string> {
  for (const varName of VAR_NAMES) {
    const isInCode = (code.options as Table)[varName.toLowerCase()] !== undefined;
    const isBinding = varName === "ORIGIN" && typeof vars.ORIGIN === "object" && !isOriginTable(vars.ORIGIN);
    if (isInCode && varName in vars && !isBinding)
      yield `vars.${varName} has no effect, because createWorker is given "${varName.toLowerCase()}".`;
    if (!isInCode && !(varName in vars) && isTable(file.vars) && varName in file.vars)
      yield `vars.${varName} does not apply to env.${name}, because an environment inherits no vars.`;
  }
}

function* aboutRuntime({ environment, config }: Project): Iterable<string> {
  if (config.settings.monitor && !bindsObject(environment, "MONITOR"))
    yield "No Durable Object is bound as MONITOR, so there are no stats, bans, brake or alerts.";
  if (!environment.compatibility_flags.includes("enable_request_signal"))
    yield 'Without the compatibility flag "enable_request_signal", a caller who stops waiting keeps the permits.';
}
