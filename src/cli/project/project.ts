import { type Config, parseConfig, type Vars } from "../../config/config.ts";
import type { Table } from "../../config/values.ts";
import type { CommonOptions } from "../options.ts";
import { plainText } from "../terminal.ts";
import { type Code, readCode } from "./code.ts";
import { bindsObject, type Environment, environmentOf, sectionOf } from "./environment.ts";
import { requireContent, requireKnownFields, requireKnownVars, requireNoSecrets } from "./guards.ts";
import { requireWorkingObjects } from "./objects.ts";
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
  /** The vars that wrangler's `--var` gives. */
  flagVars?: Table;
  /** Gives the vars that take the place of the file's, as they do on a developer's machine. */
  localVars?(environment: Environment): Table;
  /** Tells whether the file must bind Weir's objects. It must by default, as a Worker could not run without them. */
  needsBindings?(environment: Environment): boolean;
}

/** Reads the configuration from the wrangler file and the Worker's code, and throws if Weir could not run on it. */
export async function readProject(options: ProjectOptions): Promise<Project> {
  const { flagVars, localVars, needsBindings = () => true } = options;
  const path = findWranglerFile(options.config);
  const file = readWranglerFile(path);
  const environment = blaming(path, () => {
    const name = options.env ?? process.env.CLOUDFLARE_ENV;
    requireContent(file);
    requireKnownFields(path, { ...file, ...sectionOf(file, name) });
    return environmentOf(path, file, name);
  });
  if (options.env && !environment.name)
    console.error(
      plainText(
        `Warning: ${shownPath(path)} has no environments, so --env ${options.env} gets its top level.`,
      ),
    );
  const statedVars = { ...environment.vars, ...flagVars };
  const givenVars = { ...(localVars?.(environment) ?? environment.vars), ...flagVars };
  const code = await readCode(environment, givenVars);
  const servesWeir = isWeirServed(environment, code, givenVars);

  blaming(path, () => {
    requireNoSecrets(statedVars);
    if (servesWeir) requireKnownVars(statedVars, code.isOwn);
    if (needsBindings(environment)) requireWorkingObjects(environment, servesWeir);
  });
  const bindsOrigin = environment.services.some(({ binding }) => binding === "ORIGIN");
  const vars = servesWeir ? { ...givenVars, ...(bindsOrigin && { ORIGIN: { fetch } }), ...flagVars } : {};
  return { environment, servesWeir, vars, ...configure(environment, vars, code) };
}

/** Code is run here without its secrets, so an option that fails for want of one is left out, and noted as a gap. */
function configure(environment: Environment, vars: Vars, code: Code): Pick<Project, "code" | "config"> {
  try {
    const config = parseConfig(vars, code.options);
    // For the same reason, a doubt about rules in code is only a warning.
    if (config.doubts.length > 0 && !code.options.rules) throw new Error(config.doubts.join("\n"));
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
    return configure(environment, vars, { ...code, options, gaps: [...code.gaps, gap] });
  }
}

/** Where the code does not tell, the bindings and vars do. A build step may have put Weir into `main` unrecognisably. */
function isWeirServed(environment: Environment, { hasWorker }: Code, vars: Table): boolean {
  if (hasWorker) return true;
  if (hasWorker === undefined || environment.build.command)
    return "POLICIES" in vars || "RULES" in vars || bindsObject(environment, "MONITOR");
  return bindsObject(environment, "KEYS") && "RULES" in vars;
}

/** A message starts with the name of the var at fault, even if an option of `createWorker` has taken its place. */
function optionAtFault(message: string, { options }: Code): string | undefined {
  const [name = ""] = /^\w+/.exec(message.toLowerCase()) ?? [];
  return (options as Table | null)?.[name] === undefined ? undefined : name;
}

/** Puts the file's name in front of any error. */
export function blaming<Result>(path: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw new Error(`${shownPath(path)}: ${(error as Error).message}`);
  }
}
