import { Hono } from "hono";
import { configureEntrypoints } from "./api/entrypoints.ts";
import { apiRoutes } from "./api/routes.ts";
import { type Env, parseAtLoad, partsOf, serviceOf } from "./api/service.ts";
import type { WorkerOptions } from "./config/config.ts";
import { dashboardRoutes } from "./dashboard/routes.ts";
import { WeirError } from "./error.ts";
import { drainBody } from "./http/body.ts";
import { problem, problemBody } from "./http/problem.ts";
import { failure, isNavigation } from "./http/refusal.ts";
import { logOutage } from "./log.ts";
import { isOwnPath, OWN_PATH } from "./paths.ts";
import { proxy } from "./proxy/proxy.ts";
import { rehearse } from "./proxy/rehearsal.ts";

export interface WeirWorker {
  fetch(request: Request, env: Env, ctx: ExecutionContext): Response | Promise<Response>;
}

const HEADERS_BY_STATUS: Record<number, Record<string, string>> = {
  401: { "WWW-Authenticate": "Bearer" },
  405: { Allow: "POST" },
};

/**
 * Makes the Weir Worker: the proxy, the JSON API and the dashboard. Use it to configure Weir in code. What `options`
 * leaves out comes from the vars. To limit inside an app of your own, `createLimiter` is enough.
 *
 * @example
 * ```ts
 * export { KeyObject, MonitorObject } from "edge-weir";
 *
 * export default createWorker({
 *   origin: "https://origin.example.com",
 *   policies: { api: "100/minute" },
 *   rules: [{ path: "/api/*", policy: "api" }],
 * });
 * ```
 */
export function createWorker(options: WorkerOptions = {}): WeirWorker {
  const config = parseAtLoad(options);
  // Some rules lead to work that a loading Worker may not do, such as writing a refusal's body.
  if (config?.origins[0]) rehearse(config).catch(() => {});
  configureEntrypoints(options);
  const app = new Hono<{ Bindings: Env }>();
  app.route(
    "/",
    apiRoutes((env) => serviceOf(env, options)),
  );
  app.route("/", dashboardRoutes());

  async function passToProxy(request: Request, env: Env): Promise<Response> {
    try {
      return await proxy(request, partsOf(env, options));
    } catch (error) {
      return answerError(error, request);
    }
  }

  app.notFound(({ req, env }) => {
    if (!isOwnPath(req.path)) return passToProxy(req.raw, env);
    partsOf(env, options);
    throw new WeirError(404, `Weir has no such route; see ${OWN_PATH}/openapi.json`);
  });
  app.onError((error, { req }) => answerError(error, req.raw));

  return {
    fetch: (request, env, ctx) =>
      needsRouter(request) ? app.fetch(request, env, ctx) : passToProxy(request, env),
  };
}

/** Most requests are plainly the origin's, and skip the router. It decodes escapes, and drops the body after a HEAD. */
function needsRouter({ url, method }: Request): boolean {
  return url.includes(OWN_PATH) || url.includes("%") || method === "HEAD";
}

async function answerError(error: unknown, request: Request): Promise<Response> {
  await drainBody(request);
  const isKnown = error instanceof WeirError;
  if (!isKnown && !request.signal.aborted)
    logOutage("internal-error", error instanceof Error ? error.stack : error);
  const { status, message } = isKnown
    ? error
    : new WeirError(500, "Weir failed. The Worker's log has the cause.");
  // A visitor gets a page. Whoever opens one of Weir's own paths is an admin, and wants the cause.
  if (status >= 500 && isNavigation(request) && !isOwnPath(new URL(request.url).pathname))
    return failure(request, status, message);
  return problem(status, problemBody(status, message), { ...HEADERS_BY_STATUS[status] });
}
