import { type Config, parseConfig, type Vars } from "../../config/config.ts";
import { IDLE_PRIORITY } from "../../config/doubts.ts";
import type { Table } from "../../config/values.ts";
import type { CommonOptions } from "../options.ts";
import { plainText } from "../terminal.ts";
import { type Code, readCode } from "./code.ts";
import { bindsObject, type Environment, environmentOf } from "./environment.ts";
import { mistakesInFields, mistakesInVars } from "./guards.ts";
import { findWranglerFile, readWranglerFile, shownPath } from "./wrangler-file.ts";

/** Locally a secret comes with the vars, from `.dev.vars` or the environment. */
export type LocalVars = Vars & { JWT_SECRET?: string };

/** What wrangler would give the Worker, and what Weir makes of it. */
export interface Project {
  environment: Environment;
  code: Code;
  /** False for an app that only embeds a limiter or calls one. Its vars are then its own affair. */
  servesWeir: boolean;
  vars: LocalVars;
  config: Config;
}

export interface ProjectOptions extends CommonOptions {
  /** What wrangler's `--var` gives, each as NAME:VALUE. */
  var?: string[];
  /** Rules with a priority may come apart from their settings: a replay has no full origin, and a new project gets its own. */
  mayLackOverload?: boolean;
}

/**
 * Reads the configuration from the wrangler file and the Worker's code, and throws if it has a mistake. `varsOf` may
 * give vars that take the place of the file's, as on a developer's machine.
 */
export async function readProject(
  options: ProjectOptions,
  varsOf = (environment: Environment) => environment.vars,
): Promise<Project> {
  const path = findWranglerFile(options.config);
  const file = readWranglerFile(path);
  const name = options.env ?? process.env.CLOUDFLARE_ENV;
  stopAtMistake(path, mistakesInFields(path, file, name));
  const environment = blaming(path, () => environmentOf(path, file, name));
  const noEnvironments = `${shownPath(path)} has no environments, so --env ${options.env} gets its top level.`;
  if (options.env && !environment.name) console.error(`Warning: ${plainText(noEnvironments)}`);

  const flagVars = Object.fromEntries((options.var ?? []).map((pair) => pair.split(/:(.*)/s)));
  const givenVars = { ...varsOf(environment), ...flagVars };
  const code = await readCode({ ...environment, vars: givenVars });
  const servesWeir = isWeirServed(environment, code, givenVars);
  stopAtMistake(path, mistakesInVars({ ...environment.vars, ...flagVars }, servesWeir, code));
  const bindsOrigin = environment.services.some(({ binding }) => binding === "ORIGIN");
  const vars = servesWeir ? { ...givenVars, ...(bindsOrigin && { ORIGIN: { fetch } }), ...flagVars } : {};
  return { environment, servesWeir, vars, ...configure(environment, vars, code, options.mayLackOverload) };
}

/** The configuration, for a command that needs no Worker. What in it is unseen or doubtful is said on standard error. */
export async function loadConfig(options: CommonOptions): Promise<Config> {
  const { code, config } = await readProject({ ...options, mayLackOverload: true });
  for (const warning of [...code.gaps, ...config.doubts]) console.error(`Warning: ${plainText(warning)}`);
  return config;
}

/** Code is run here without its secrets, so an option that fails for want of one is left out, and noted as a gap. */
function configure(
  environment: Environment,
  vars: Vars,
  code: Code,
  mayLackOverload = false,
): Pick<Project, "code" | "config"> {
  try {
    const config = parseConfig(vars, code.options);
    // For the same reason, a doubt about rules in code is only a warning.
    const stops = (doubt: string) =>
      !restsOnUnseen(doubt, code) && !(mayLackOverload && doubt.endsWith(IDLE_PRIORITY));
    const certain = code.options.rules ? [] : config.doubts.filter(stops);
    if (certain.length > 0) throw new Error(certain.join("\n"));
    return { code, config };
  } catch (error) {
    const { message } = error as Error;
    const option = optionAtFault(message, code);
    const isAboutCode = option !== undefined || message.startsWith("createWorker");
    const fault = `${shownPath(isAboutCode ? (environment.main as string) : environment.path)}: ${message}`;
    // What could not be seen may be the cause, as when the rules are vars and their policies are in code.
    if (!option || !code.secrets?.length) throw new Error([fault, ...code.gaps].join("\n"));
    const gap = `${fault}. That may be for want of ${code.secrets.join(" or ")}, so "${option}" is not checked.`;
    const options = { ...code.options, [option]: undefined };
    return configure(environment, vars, { ...code, options, gaps: [...code.gaps, gap] }, mayLackOverload);
  }
}

/** Where the code does not tell, the bindings and vars do. A build step may have put Weir into `main` unrecognisably. */
function isWeirServed(environment: Environment, { hasWorker }: Code, vars: Table): boolean {
  if (hasWorker) return true;
  if (hasWorker === undefined || environment.build.command)
    return "POLICIES" in vars || "RULES" in vars || bindsObject(environment, "MONITOR");
  return bindsObject(environment, "KEYS") && "RULES" in vars;
}

/** A doubt that names a setting may come only of settings in code that could not be seen. */
const restsOnUnseen = (doubt: string, { gaps }: Code) => gaps.length > 0 && doubt.includes("SETTINGS.");

/** A message starts with the name of the var at fault, even if an option of `createWorker` has taken its place. */
function optionAtFault(message: string, { options }: Code): string | undefined {
  const [name = ""] = /^\w+/.exec(message.toLowerCase()) ?? [];
  return (options as Table | null)?.[name] === undefined ? undefined : name;
}

/** Throws the first of a file's mistakes, if it has any. */
export function stopAtMistake(path: string, mistakes: Iterable<string>): void {
  blaming(path, () => {
    const [first] = mistakes;
    if (first) throw new Error(first);
  });
}

/** Puts the file's name in front of any error. */
function blaming<Result>(path: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw new Error(`${shownPath(path)}: ${(error as Error).message}`);
  }
}
