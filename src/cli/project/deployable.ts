import { formatCount } from "../../wording.ts";
import type { Environment } from "./environment.ts";
import { blaming, type Project, type ProjectOptions, readProject } from "./project.ts";
import { varAsText } from "./wrangler-file.ts";

/* These mistakes show only on Cloudflare, so they stop `check` and `deploy`, and neither `dev` nor a replay. */

const MAX_VAR_BYTES = 5 * 1024;

/** As `readProject`, but it also throws if Weir could not do its work on Cloudflare. */
export async function readDeployable(options: ProjectOptions): Promise<Project> {
  const project = await readProject(options);
  const { environment, servesWeir } = project;
  if (!servesWeir) return project;
  blaming(environment.path, () => {
    requireSmallVars(environment);
    requireNoCacheInFront(environment);
    requireNoLoop(project);
  });
  return project;
}

function requireSmallVars({ vars }: Environment): void {
  for (const [name, value] of Object.entries(vars)) {
    const bytes = Buffer.byteLength(varAsText(value));
    if (bytes <= MAX_VAR_BYTES) continue;
    const cause = `it has ${formatCount(bytes)} bytes, and Cloudflare takes at most 5 KB in a var`;
    throw new Error(`vars.${name}: ${cause}. Move it into code, where createWorker takes any size`);
  }
}

function requireNoCacheInFront({ cache, exports }: Environment): void {
  const ofEntrypoint = exports.default?.cache.enabled;
  if (!(ofEntrypoint ?? cache.enabled)) return;
  const cause = "this cache answers before the Worker runs, so its hits would skip every limit and ban";
  const field = ofEntrypoint ? "exports.default.cache" : "cache";
  throw new Error(`${field}.enabled: ${cause}. Remove it. The zone's cache works behind Weir`);
}

function requireNoLoop({ environment, config: { origin }, code }: Project): void {
  const { workerName, services } = environment;
  const ownHosts = hostsThatComeBack(environment);
  const loop = (what: string) =>
    new Error(
      `ORIGIN: ${what} this Worker itself, so no request would reach your server. Give the server's own name`,
    );

  const bound = code.options.origin === undefined && services.find(({ binding }) => binding === "ORIGIN");
  if (bound && !bound.entrypoint && workerName && bound.service === workerName) throw loop("the service is");
  if (!origin || origin.binding) return;
  if (!origin.baseUrl) {
    if (ownHosts[0]) throw loop(`on ${ownHosts[0]}, "zone" leads to`);
    return;
  }
  const { hostname } = new URL(origin.baseUrl);
  const isOwn = (host: string) =>
    host.startsWith("*") ? hostname.endsWith(host.slice(1)) : hostname === host;
  const isOnWorkersDev = hostname.startsWith(`${workerName}.`) && hostname.endsWith(".workers.dev");
  if (isOnWorkersDev || ownHosts.some(isOwn)) throw loop(`${hostname} is`);
}

/** The hosts at which the Worker's own `fetch` meets it again. On a route that goes on to the server, by default. */
function hostsThatComeBack({ routes, compatibility_flags }: Environment): string[] {
  const entersByFrontDoor = compatibility_flags.includes("global_fetch_strictly_public");
  return routes
    .filter(({ custom_domain }) => custom_domain || entersByFrontDoor)
    .map(({ pattern }) => pattern.toLowerCase().replace(/^https?:\/\/|\/.*/g, ""));
}
