import { createLimiter, createWorker } from "edge-weir";
import { type Client, createClient } from "edge-weir/client";
import { rateLimit } from "edge-weir/hono";
import { Hono } from "hono";

export { KeyObject, Limiter } from "edge-weir";

type App = { Bindings: Env };

// The deadline is generous, so that a loaded machine cannot turn a decision into a degraded one.
const weir = createWorker({ settings: { timeout: "30s" } });
const options = { policies: { pages: { limit: 2, period: "1h" } }, timeout: "30s" };
let client: Client | undefined;

export default new Hono<App>()
  .all("/_weir/*", (c) => weir.fetch(c.req.raw, c.env, c.executionCtx as ExecutionContext))
  .get(
    "/embedded",
    rateLimit<App>({ transport: (c) => createLimiter(c.env.KEYS, options), policy: "pages" }),
    () => Response.redirect("https://example.com/"),
  )
  .get("/bound", async (c) => {
    const limiter = createClient(c.env.WEIR).limiter("api", "bound");
    const grants: boolean[] = [];
    while (grants.length < 8) grants.push(await limiter.tryAcquire());
    return c.json(grants);
  })
  .get("/global", async (c) => {
    client ??= createClient(c.env.WEIR);
    for (let call = 0; call < 5; call++) await client.peek({ policy: "api", key: "global" });
    return c.json(await client.check({ policy: "api", key: "global" }));
  });

// @ts-expect-error A policy needs its limit. Declarations that had decayed to `any` would let this pass.
const _incomplete: Parameters<typeof createLimiter>[1] = { policies: { pages: { period: "1h" } } };
