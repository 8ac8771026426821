import { readVar, type Vars } from "../../config/config.ts";
import { DEV_TOKENS } from "../loopback.ts";
import type { Project } from "../project/project.ts";
import { startDemoOrigin } from "./demo-origin.ts";

/**
 * Makes up for what a deployed Weir has and a local one lacks: tokens, a zone and jurisdictions. That is done with
 * vars, which cannot replace what `createWorker` is given, so the notes say where that leaves a gap.
 */
export async function adaptToThisMachine({ config, vars, code: { options } }: Project) {
  const { baseUrl, binding } = config.origin ?? {};
  const isOriginInCode = options.origin !== undefined;
  const demo = baseUrl || binding || isOriginInCode ? undefined : await startDemoOrigin();
  const overrides: Vars = { ...DEV_TOKENS, ...(demo && { ORIGIN: demo }) };

  const notes = [`Origin: ${demo ? "a demo site" : (baseUrl ?? (binding ? "a service binding" : "none"))}.`];
  if (demo && config.origin) notes.push('ORIGIN = "zone" exists only on Cloudflare, so the demo stands in.');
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
