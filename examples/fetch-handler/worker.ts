import { createGuard } from "edge-weir/client";

interface Env {
  WEIR: Service;
  FILES_URL: string;
}

/** Each address may start 60 downloads a minute, and have two under way. */
const guard = createGuard<Env>({
  transport: (env) => env.WEIR,
  checks: [
    { policy: { name: "downloads", limit: 60, period: "1m" } },
    { policy: { name: "open-downloads", algorithm: "concurrency", limit: 2 } },
  ],
  failOpen: true,
});

export default {
  async fetch(request, env, ctx) {
    const admitting = guard(request, env);
    // A visitor that leaves during the check would stop this Worker before it hears of its slot.
    ctx.waitUntil(admitting);
    const admission = await admitting;
    return admission.respond(() => fetch(env.FILES_URL + new URL(request.url).pathname), ctx);
  },
} satisfies ExportedHandler<Env>;
