import { Hono } from "hono";
import { WeirError } from "../error.ts";
import { readBody } from "../http/body.ts";
import { callerSignalOf } from "../http/caller-timeout.ts";
import { METRICS_MEDIA_TYPE } from "../monitor/metrics.ts";
import type { AdminOperations } from "../operations/interfaces.ts";
import { METHODS, rolesOpening } from "../operations/table.ts";
import { OWN_PATH, operationPath } from "../paths.ts";
import { openApiDocument } from "./openapi.ts";
import type { Env, Service } from "./service.ts";
import { authorize } from "./tokens.ts";

type Operation = (request: unknown, signal: AbortSignal) => Promise<object>;

const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

/** The JSON API and the metrics. Failures are thrown as `WeirError`s. */
export function apiRoutes(serviceOf: (env: Env) => Service) {
  const app = new Hono<{ Bindings: Env }>();

  app.get(`${OWN_PATH}/health`, (c) => {
    serviceOf(c.env);
    return c.json({ status: "ok" });
  });
  app.get(`${OWN_PATH}/openapi.json`, (c) => c.json(openApiDocument()));
  app.get(`${OWN_PATH}/metrics`, async ({ req, env }) => {
    const service = serviceOf(env);
    authorize(req.raw, env, ["read", "admin"], service.reporter);
    const headers = { "Content-Type": METRICS_MEDIA_TYPE, "Cache-Control": "no-store" };
    return new Response(await service.metrics(), { headers });
  });

  for (const method of METHODS) {
    const roles = rolesOpening(method);
    app.all(operationPath(method), async ({ req: { raw: request }, env }) => {
      const service = serviceOf(env);
      if (request.method !== "POST") throw new WeirError(405, "operations take POST, with a JSON body");
      const operations = service[authorize(request, env, roles, service.reporter)] as AdminOperations;
      const signal = callerSignalOf(request);
      return Response.json(await (operations[method] as Operation)(await readJson(request), signal));
    });
  }
  return app;
}

async function readJson(request: Request): Promise<unknown> {
  const body = await readBody(request);
  try {
    return body.length === 0 ? {} : JSON.parse(decoder.decode(body));
  } catch (error) {
    throw new WeirError(400, `body: expected JSON in UTF-8: ${(error as Error).message}`);
  }
}
