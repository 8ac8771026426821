import { formatCount } from "../../wording.ts";
import { mistakesInObjects } from "./objects.ts";
import { entryOf, loopOf } from "./origins.ts";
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
  for (const origin of project.config.origins) {
    const loop = loopOf(origin, project);
    if (loop)
      yield `${entryOf(origin, project.config.origins)}: ${loop} this Worker itself, so no request would reach your server. Give the server's own name`;
  }
}
