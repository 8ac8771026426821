import { readVar, type Vars } from "../../config/config.ts";
import { isOriginTable, withoutJson } from "../../config/origin.ts";
import { goesByHost, type Origin } from "../../rules/origins.ts";
import { formatHosts } from "../../wording.ts";
import { DEV_TOKENS } from "../loopback.ts";
import type { Project } from "../project/project.ts";
import { startDemoOrigin } from "./demo-origin.ts";

/**
 * Makes up for what a deployed Weir has and a local one lacks: tokens, a zone and jurisdictions. That is done with
 * vars, which cannot replace what `createWorker` is given, so the notes say where that leaves a gap.
 */
export async function adaptToThisMachine({ config, vars, code: { options } }: Project) {
  const { origins } = config;
  const isOriginInCode = options.origin !== undefined;
  const needsDemo = !isOriginInCode && (origins.length === 0 || origins.some(isZone));
  const demo = needsDemo ? await startDemoOrigin() : undefined;
  const overrides: Vars = { ...DEV_TOKENS, ...(demo && { ORIGIN: withDemo(vars.ORIGIN, origins, demo) }) };

  const targetOf = ({ baseUrl, binding }: Partial<Origin> = {}) =>
    baseUrl ?? (binding ? "a service binding" : demo ? "a demo site" : "none");
  const notes = goesByHost(origins)
    ? origins.map((origin) => `Origin of ${formatHosts(origin.hosts.join(", "))}: ${targetOf(origin)}.`)
    : [`Origin: ${targetOf(origins[0])}.`];
  if (demo && origins[0]) notes.push('ORIGIN = "zone" exists only on Cloudflare, so the demo stands in.');
  if (isOriginInCode)
    notes.push("createWorker is given the origin, so neither ORIGIN nor the demo site can take its place.");

  if (config.settings.jurisdiction && options.settings) {
    notes.push(
      "The jurisdiction that createWorker is given exists only on Cloudflare, so objects fail here.",
    );
  } else if (config.settings.jurisdiction) {
    overrides.SETTINGS = { ...(readVar(vars, "SETTINGS") as object), jurisdiction: undefined };
    notes.push("SETTINGS.jurisdiction exists only on Cloudflare, so it is left out here.");
  }
  return { overrides, notes };
}

const isZone = ({ baseUrl, binding }: Origin) => !baseUrl && !binding;

/** ORIGIN with the demo site in the place of each "zone". `origins` are its entries, in their order. */
function withDemo(input: unknown, origins: Origin[], url: string): unknown {
  const stated = withoutJson(input);
  if (!isOriginTable(stated)) return url;
  const entries = Object.entries(stated).map(([hosts, entry], at) => {
    if (!isZone(origins[at] as Origin)) return [hosts, entry];
    return [hosts, isOriginTable(entry) ? { ...entry, url } : url];
  });
  return Object.fromEntries(entries);
}
