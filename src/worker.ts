import { Hono } from "hono";
import { configureEntrypoints } from "./api/entrypoints.ts";
import { apiRoutes } from "./api/routes.ts";
import { type Env, serviceOf } from "./api/service.ts";
import type { WorkerOptions } from "./config/config.ts";
import { dashboardRoutes } from "./dashboard/routes.ts";
import { WeirError } from "./error.ts";
import { drainBody } from "./http/body.ts";
import { problem } from "./http/problem.ts";
import { logOutage } from "./log.ts";
import { isOwnPath, OWN_PATH } from "./paths.ts";
import { proxy } from "./proxy/proxy.ts";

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
  configureEntrypoints(options);
  const app = new Hono<{ Bindings: Env }>();
  app.route(
    "/",
    apiRoutes((env) => serviceOf(env, options)),
  );
  app.route("/", dashboardRoutes());

  app.notFound(({ req, env }) => {
    const { config, backend, host, reporter } = serviceOf(env, options);
    if (isOwnPath(req.path)) {
      throw new WeirError(404, `Weir has no such route; see ${OWN_PATH}/openapi.json`);
    }
    if (!config.origin) throw new WeirError(404, "No ORIGIN is configured, so Weir serves only its API.");
    return proxy(req.raw, { config, origin: config.origin, backend, host, reporter });
  });

  app.onError(async (error, { req: { raw: request } }) => {
    await drainBody(request);
    if (error instanceof WeirError)
      return problem(error.status, error.message, HEADERS_BY_STATUS[error.status]);
    if (!request.signal.aborted) logOutage("internal-error", error.stack);
    return problem(500, "Weir failed. The Worker's log has the cause.");
  });

  return { fetch: (request, env, ctx) => app.fetch(request, env, ctx) };
}
