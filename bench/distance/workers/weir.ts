import { rateLimit } from "../../../src/client/hono.ts";
import { createLimiter } from "../../../src/index.ts";
import { createApp } from "../../workers/app.ts";
import type { Bindings } from "../../workers/middleware.ts";

export { KeyObject } from "../../../src/index.ts";

/** The timeout is long, because a busy machine must not turn an exact decision into a degraded one. */
const limiterOf = ({ KEYS, POLICIES }: Bindings) =>
  createLimiter(KEYS, { policies: POLICIES, timeout: "10s" });

const RAISED = { limit: 100_000, period: "366d" } as const;

const app = createApp<Bindings>(rateLimit({ transport: (c) => limiterOf(c.env), policy: "bench" }));

/** Answers with the permits that a key has been charged. `remaining` hides debt, so this first raises the key's limit. */
export default app.post("/charged", async ({ env, req }) => {
  const bucket = { policy: "bench", key: req.query("key") ?? "" };
  await limiterOf(env).setRate({ ...bucket, rate: RAISED });
  const { remaining } = await limiterOf(env).peek(bucket);
  return Response.json(RAISED.limit - remaining);
});
