import * as v from "valibot";
import { MAX_WAIT_MS } from "../bounds.ts";
import { WeirError } from "../error.ts";
import type { Rule } from "../rules/rule.ts";
import { doubtsAbout } from "./doubts.ts";
import { type ConfiguredOrigin, type OriginInput, readOrigins } from "./origin.ts";
import { overloadEntries } from "./overload.ts";
import { parse } from "./parse.ts";
import { Policies, type PolicyInput } from "./policy.ts";
import { type RuleInput, readRules } from "./rule.ts";
import { type Settings, type SettingsInput, settingsSchema } from "./settings.ts";
import { fields, type Table, table } from "./values.ts";

/** Configuration in code. Each field that is given takes the place of the var of that name. */
export interface WorkerOptions {
  origin?: OriginInput;
  policies?: Record<string, PolicyInput>;
  rules?: RuleInput | readonly RuleInput[];
  settings?: SettingsInput;
}

export const VAR_NAMES = ["ORIGIN", "POLICIES", "RULES", "SETTINGS"] as const;
export type Vars = { [Name in (typeof VAR_NAMES)[number]]?: unknown };

export interface Config {
  /** The entries of ORIGIN. With none, Weir serves only its API. */
  origins: ConfiguredOrigin[];
  policies: Policies;
  rules: Rule[];
  /** The rules as they were written, which is how admins are shown them. */
  statedRules: RuleInput[];
  settings: Settings;
  /** What is valid but probably not meant. These stop a start or a deploy, and a running Worker logs them. */
  doubts: string[];
}

const anything = v.optional(v.unknown());
const workerOptions = fields({ origin: anything, policies: anything, rules: anything, settings: anything });

/** Throws a `WeirError` that names the first fault. Nothing is ever left out to make the rest work. */
export function parseConfig(vars: Vars, options: WorkerOptions = {}): Config {
  parse(workerOptions, options, "createWorker");
  const policies = new Policies(options.policies ?? readVar(vars, "POLICIES") ?? {}, "POLICIES");
  const statedRules = [options.rules ?? readVar(vars, "RULES") ?? []].flat() as RuleInput[];
  const statedSettings = parse(
    table,
    options.settings ?? readVar(vars, "SETTINGS") ?? {},
    "SETTINGS",
  ) as Table;
  const misplaced = Object.keys(overloadEntries).find((name) => name in statedSettings);
  if (misplaced)
    throw new WeirError(
      400,
      `SETTINGS.${misplaced}: unknown field; it goes in overload = { ${misplaced} = ... }`,
    );
  const rules = readRules(statedRules, policies);
  const settings = parse(settingsSchema, statedSettings, "SETTINGS");
  const origins = readOrigins(options.origin ?? findVar(vars, "ORIGIN"), statedSettings);
  // Cloudflare never gives up on a bound Worker, so Weir waits for one as long as it can.
  if (statedSettings.originTimeout === undefined && origins.some(({ binding }) => binding))
    settings.originTimeoutMs = MAX_WAIT_MS;
  // One origin under overload control is enough for the site to have passes and priorities, and to need the monitor.
  settings.overload ??= origins.find(({ overload }) => overload)?.overload;
  const doubts = doubtsAbout(rules, statedRules, settings);
  return { origins, policies, rules, statedRules, settings, doubts };
}

/** The configuration as it would be with one policy written anew. Throws a 400 if that or a rule is then at fault. */
export function withPolicy(config: Config, name: string, stated: unknown): Config {
  const policies = new Policies(Object.fromEntries([...config.policies.stated, [name, stated]]), "POLICIES");
  return { ...config, policies, rules: readRules(config.statedRules, policies) };
}

/** Reads a var, which may be JSON text, because that is how Cloudflare's dashboard stores a table. */
export function readVar(vars: Vars, name: keyof Vars): unknown {
  const value = findVar(vars, name);
  if (typeof value !== "string") return value;
  try {
    return JSON.parse(value.trim());
  } catch (error) {
    throw new WeirError(400, `${name}: expected a table or JSON text: ${(error as Error).message}`);
  }
}

const NEAR_MISSES = [/^origins?$/i, /^polic(y|ys|es|ies)$/i, /^rules?$/i, /^settings?$/i];

/** The var that a name is, or may be a misspelling of. */
export const varMeantBy = (name: string) => VAR_NAMES.find((_, at) => NEAR_MISSES[at]?.test(name));

/**
 * Finds a var, and treats blank text as absent. A Worker may have vars of its own, so an unknown name is a fault only
 * if it is a near miss of a var that is absent.
 */
function findVar(vars: Vars, name: keyof Vars): unknown {
  const value = vars[name];
  if (value !== undefined) return typeof value === "string" && value.trim() === "" ? undefined : value;
  const misspelt = Object.keys(vars).find((other) => other !== name && varMeantBy(other) === name);
  if (misspelt) throw new WeirError(400, `${misspelt}: unknown var; write ${name}`);
  return undefined;
}
