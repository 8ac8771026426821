import { goesByHost, type Origin, originFor } from "../../rules/origins.ts";
import type { Project } from "./project.ts";

/* How the entries of ORIGIN fit the Worker's own names. */

/** Where the configuration has this origin, for a message about it. */
export const entryOf = ({ hosts }: Origin, origins: Origin[]) =>
  goesByHost(origins) ? `ORIGIN."${hosts.join(", ")}"` : "ORIGIN";

export const hostOfRoute = ({ pattern }: { pattern: string }) =>
  pattern.toLowerCase().replace(/^https?:\/\/|\/.*/g, "");

/** How the origin leads back to the Worker, if it does. */
export function loopOf(origin: Origin, { environment, config, code }: Project): string | undefined {
  const { workerName, services, routes, compatibility_flags } = environment;
  const bound = code.options.origin === undefined && services.find(({ binding }) => binding === "ORIGIN");
  if (bound && !bound.entrypoint && workerName && bound.service === workerName) return "the service is";
  if (origin.binding) return undefined;

  // At these hosts the Worker's own `fetch` meets it again. On a route that goes on to the server, by default.
  const ownHosts = routes
    .filter(
      ({ custom_domain }) => custom_domain || compatibility_flags.includes("global_fetch_strictly_public"),
    )
    .map(hostOfRoute);
  const isOwn = (hostname: string) =>
    ownHosts.some((host) => (host.startsWith("*") ? hostname.endsWith(host.slice(1)) : hostname === host));
  if (!origin.baseUrl) {
    // Under "zone" a request keeps its host, so only the hosts that this entry is for can loop.
    const isItsHost = (hostname: string) => originFor(config.origins, { hostname }) === origin;
    const looping = ownHosts.find(isItsHost) ?? origin.hosts.find(isOwn);
    return looping && `on ${looping}, "zone" leads to`;
  }
  const { hostname } = new URL(origin.baseUrl);
  const isOnWorkersDev = hostname.startsWith(`${workerName}.`) && hostname.endsWith(".workers.dev");
  return isOnWorkersDev || isOwn(hostname) ? `${hostname} is` : undefined;
}
