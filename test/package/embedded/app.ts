import { createLimiter } from "edge-weir";
import { rateLimit } from "edge-weir/hono";
import { Hono } from "hono";

export { KeyObject } from "edge-weir";

type App = { Bindings: { KEYS: DurableObjectNamespace } };

// With `onError: "deny"` a failed call is answered 503, so the fallback cannot pass for the object.
const options = {
  policies: { pages: { limit: 12, period: "1d", onError: "deny" } },
  timeout: "30s",
} as const;

export default new Hono<App>().get(
  "/",
  rateLimit<App>({ transport: (c) => createLimiter(c.env.KEYS, options), policy: "pages", key: "everybody" }),
  (c) => c.text("ok"),
);
