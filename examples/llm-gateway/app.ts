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

export function createApp(weir: EmbeddedLimiter, settings: Settings) {
  const app = new Hono<App>();
  app.use("/v1/*", jwt({ secret: settings.JWT_SECRET, alg: "HS256" }));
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
    return complete(c.req, settings, (cost) =>
      Promise.allSettled(["tokens", "quota"].map((policy) => weir.settle({ ...estimate, policy, cost }))),
    );
  });

  app.get("/v1/usage", async (c) => {
    const quota = await weir.peek({ policy: "quota", key: c.var.jwtPayload.org, cost: 0 });
    const { used, limit, remaining, resetMs, degraded } = quota;
    return degraded ? c.body(null, 503) : c.json({ used, limit, remaining, resetMs });
  });

  app.put("/billing/:key/plan", async (c) => {
    const { plan, billingDay } = await c.req.json();
    return c.json(await weir.setPlan({ key: c.req.param("key"), plan, anchor: billingDay }));
  });

  // A payment counts once, however often its webhook is sent.
  app.put("/billing/:key/top-ups/:id", async (c) =>
    c.json(await weir.topUp({ ...c.req.param(), policy: "quota", permits: (await c.req.json()).tokens })),
  );

  return app.onError((error) => {
    if (error instanceof HTTPException) return error.getResponse();
    if (error instanceof WeirError)
      return Response.json({ error: { message: error.message } }, { status: error.status });
    throw error;
  });
}
