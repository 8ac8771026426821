import type { EmbeddedLimiter } from "edge-weir";
import { WeirError } from "edge-weir/client";
import { rateLimit } from "edge-weir/hono";
import { type Context, Hono } from "hono";
import { bearerAuth } from "hono/bearer-auth";
import { HTTPException } from "hono/http-exception";
import { jwt } from "hono/jwt";
import { complete, MAX_OUTPUT_TOKENS, type Model, tokensIn } from "./model.ts";

export type Settings = Model & { JWT_SECRET: string; BILLING_TOKEN: string };
type App = { Variables: { jwtPayload: { sub: string; org: string } } };

/** The key is the organisation, so its stored plan applies to all four. */
export const policies = {
  requests: { limit: 20, period: "1m", scope: "per-client", plans: { free: {}, pro: { limit: 600 } } },
  tokens: { limit: 10_000, period: "1m", plans: { pro: { limit: 200_000 } } },
  streams: { algorithm: "concurrency", limit: 3 },
  quota: {
    algorithm: "fixed-window",
    limit: 100_000,
    period: "month",
    history: "400d",
    onError: "deny",
    plans: { pro: { limit: 50_000_000 } },
  },
} as const;

function key(c: Context<App>): string {
  if (!c.var.jwtPayload.org) throw new HTTPException(401, { message: "The token has no org." });
  return c.var.jwtPayload.org;
}

export function createApp(weir: EmbeddedLimiter, settings: Settings) {
  const user = (c: Context<App>) => [{ policy: "requests", client: c.var.jwtPayload.sub }];
  async function work(c: Context<App>) {
    const estimate = { cost: tokensIn(await c.req.text()) + MAX_OUTPUT_TOKENS, settle: true };
    return [{ policy: "streams" }, { policy: "tokens", ...estimate }, { policy: "quota", ...estimate }];
  }
  // Weir validates these bodies, such as { plan, anchor } and { permits }, and names what is wrong with them.
  const billed = async (c: Context) => ({ ...(await c.req.json()), ...c.req.param() });

  const app = new Hono<App>();
  app.use("/v1/*", jwt({ secret: settings.JWT_SECRET, alg: "HS256" }));
  // Every request counts against its user, but only one that the model answers spends tokens.
  app.post("/v1/chat/completions", rateLimit({ transport: weir, key, checks: user }));
  app.post("/v1/chat/completions", rateLimit({ transport: weir, key, checks: work, countStatus: 200 }));
  app.post("/v1/chat/completions", async (c) => complete(await c.req.text(), settings, c.var.weir.settle));
  app.get("/v1/usage", async (c) => c.json(await weir.usage({ policy: "quota", key: key(c) })));

  app.use("/billing/*", bearerAuth({ token: settings.BILLING_TOKEN }));
  app.put("/billing/:key/plan", async (c) => c.json(await weir.setPlan(await billed(c))));
  // A payment counts once, however often its webhook is sent.
  app.put("/billing/:key/top-ups/:id", async (c) =>
    c.json(await weir.topUp({ ...(await billed(c)), policy: "quota" })),
  );

  return app.onError((error) => {
    if (error instanceof HTTPException) return error.getResponse();
    if (error instanceof WeirError) return new Response(error.message, { status: error.status });
    if (error instanceof SyntaxError) return new Response("The body is not JSON.", { status: 400 });
    throw error;
  });
}
