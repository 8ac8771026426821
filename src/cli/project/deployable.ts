import { formatCount } from "../../wording.ts";
import { mistakesInObjects } from "./objects.ts";
import { type Project, type ProjectOptions, readProject, stopAtMistake } from "./project.ts";
import { varAsText } from "./wrangler-file.ts";

const MAX_VAR_BYTES = 5 * 1024;

/** As `readProject`, but it also throws if Weir could not do its work on Cloudflare. A fragment binds no objects. */
export async function readDeployable(
  options: ProjectOptions,
  { mayBeFragment = false } = {},
): Promise<Project> {
  const project = await readProject(options);
  const { path, isFragment } = project.environment;
  if (!(mayBeFragment && isFragment)) stopAtMistake(path, mistakesInObjects(project));
  if (project.servesWeir) stopAtMistake(path, mistakesOnCloudflare(project));
  return project;
}

/** These show only on Cloudflare, so they stop `check` and `deploy`, and neither `dev` nor a replay. */
function* mistakesOnCloudflare(project: Project): Iterable<string> {
  const { vars, cache, exports } = project.environment;
  for (const [name, value] of Object.entries(vars)) {
    const bytes = Buffer.byteLength(varAsText(value));
    const cause = `it has ${formatCount(bytes)} bytes, and Cloudflare takes at most 5 KB in a var`;
    if (bytes > MAX_VAR_BYTES)
      yield `vars.${name}: ${cause}. Move it into code, where createWorker takes any size`;
  }
  const ofEntrypoint = exports.default?.cache.enabled;
  if (ofEntrypoint ?? cache.enabled) {
    const cause = "this cache answers before the Worker runs, so its hits would skip every limit and ban";
    const field = ofEntrypoint ? "exports.default.cache" : "cache";
    yield `${field}.enabled: ${cause}. Remove it. The zone's cache works behind Weir`;
  }
  const loop = loopOf(project);
  if (loop)
    yield `ORIGIN: ${loop} this Worker itself, so no request would reach your server. Give the server's own name`;
}

/** How the origin leads back to the Worker, if it does. */
function loopOf({ environment, config: { origin }, code }: Project): string | undefined {
  const { workerName, services, routes, compatibility_flags } = environment;
  const bound = code.options.origin === undefined && services.find(({ binding }) => binding === "ORIGIN");
  if (bound && !bound.entrypoint && workerName && bound.service === workerName) return "the service is";
  if (!origin || origin.binding) return undefined;

  // At these hosts the Worker's own `fetch` meets it again. On a route that goes on to the server, by default.
  const ownHosts = routes
    .filter(
      ({ custom_domain }) => custom_domain || compatibility_flags.includes("global_fetch_strictly_public"),
    )
    .map(({ pattern }) => pattern.toLowerCase().replace(/^https?:\/\/|\/.*/g, ""));
  if (!origin.baseUrl) return ownHosts[0] && `on ${ownHosts[0]}, "zone" leads to`;
  const { hostname } = new URL(origin.baseUrl);
  const isOwn = (host: string) =>
    host.startsWith("*") ? hostname.endsWith(host.slice(1)) : hostname === host;
  const isOnWorkersDev = hostname.startsWith(`${workerName}.`) && hostname.endsWith(".workers.dev");
  return isOnWorkersDev || ownHosts.some(isOwn) ? `${hostname} is` : undefined;
}
