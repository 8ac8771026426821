import { Hono } from "hono";
import { rateLimit } from "../../src/client/hono.ts";
import { createGuard } from "../../src/client/index.ts";

/** Each serves one request under the options, as an app would, and hands its handler the admission. */
export const FRONTS = {
  createGuard(options) {
    const guard = createGuard(options);
    return async (handler, request, ctx) => {
      const admission = await guard(request);
      return admission.respond(() => handler(admission), ctx);
    };
  },
  rateLimit(options) {
    const limit = rateLimit(options);
    return async (handler, request, ctx) =>
      new Hono()
        .all("*", limit, (c) => handler(c.var.weir))
        .onError((error) => new Response(error.message, { status: 500 }))
        .fetch(request, {}, ctx);
  },
};
