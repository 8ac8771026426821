import type { EmbeddedLimiter } from "edge-weir";
import { WeirError } from "edge-weir/client";
import { rateLimit } from "edge-weir/hono";
import { Hono } from "hono";
import { bearerAuth } from "hono/bearer-auth";
import { HTTPException } from "hono/http-exception";
import { jwt } from "hono/jwt";
import { complete, MAX_OUTPUT_TOKENS, type ModelSettings } from "./model.ts";

export type Settings = ModelSettings & { JWT_SECRET: string; BILLING_TOKEN: string };
type App = { Variables: { jwtPayload: { sub: string; org: string }; id: string } };

/** The key is the organisation, so one call decides all four, and its stored plan applies to each. */
export const policies = {
  requests: { limit: 20, period: "1m", scope: "per-client", plans: { free: {}, pro: { limit: 600 } } },
  tokens: { limit: 10_000, period: "1m", plans: { pro: { limit: 200_000 } } },
  streams: { algorithm: "concurrency", limit: 3 },
  quota: {
    algorithm: "fixed-window",
    limit: 100_000,
    period: "month",
    onError: "deny",
    plans: { pro: { limit: 50_000_000 } },
  },
} as const;

const failure = (status: number, message: string) => Response.json({ error: { message } }, { status });

export function createApp(weir: EmbeddedLimiter, settings: Settings) {
  const app = new Hono<App>();
  app.use("/v1/*", jwt({ secret: settings.JWT_SECRET, alg: "HS256" }));
  app.use("/v1/*", async (c, next) =>
    c.var.jwtPayload.org ? next() : failure(401, "The token has no org."),
  );
  app.use("/billing/*", bearerAuth({ token: settings.BILLING_TOKEN }));

  // The true cost is known only afterwards, so take an estimate now, under an id to settle it by.
  const limits = rateLimit<App>({
    transport: weir,
    async checks(c) {
      const { org: key, sub: client } = c.var.jwtPayload;
      const cost = Math.ceil((await c.req.text()).length / 4) + MAX_OUTPUT_TOKENS;
      c.set("id", crypto.randomUUID());
      return [
        { policy: "requests", key, client },
        { policy: "streams", key },
        { policy: "tokens", key, cost, id: c.var.id },
        { policy: "quota", key, cost, id: c.var.id },
      ];
    },
  });

  app.post("/v1/chat/completions", limits, (c) => {
    const estimate = { key: c.var.jwtPayload.org, id: c.var.id };
    const settle = (policy: string, cost: number) =>
      weir.settle({ ...estimate, policy, cost }).catch(console.error);
    return complete(c.req, settings, (cost) => Promise.all([settle("tokens", cost), settle("quota", cost)]));
  });

  app.get("/v1/usage", async (c) => {
    const quota = await weir.peek({ policy: "quota", key: c.var.jwtPayload.org, cost: 0 });
    const { used, limit, remaining, resetMs, degraded } = quota;
    return degraded ? c.body(null, 503) : c.json({ used, limit, remaining, resetMs });
  });

  // Weir validates these bodies, such as { plan, anchor } and { permits }, and names what is wrong with them.
  app.put("/billing/:key/plan", async (c) =>
    c.json(await weir.setPlan({ ...(await c.req.json()), ...c.req.param() })),
  );

  // A payment counts once, however often its webhook is sent.
  app.put("/billing/:key/top-ups/:id", async (c) =>
    c.json(await weir.topUp({ ...(await c.req.json()), ...c.req.param(), policy: "quota" })),
  );

  return app.onError((error) => {
    if (error instanceof HTTPException) return error.getResponse();
    if (error instanceof WeirError) return failure(error.status, error.message);
    if (error instanceof SyntaxError) return failure(400, "The body is not JSON.");
    throw error;
  });
}
