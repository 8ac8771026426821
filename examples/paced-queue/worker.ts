import { createClient } from "edge-weir/client";

interface Env {
  WEIR: Service;
  JOBS: Queue<string>;
  PARTNER_URL: string;
}

export default {
  async fetch(request, env) {
    await env.JOBS.send(await request.text());
    return new Response("Queued\n", { status: 202 });
  },

  /** However many consumers run at once, together they start 5 calls in any 2 seconds. */
  async queue(batch, env) {
    const partner = createClient(env.WEIR).limiter("partner");
    await partner.trySetRate({ limit: 5, period: "2s" });
    for (const message of batch.messages) {
      await partner.acquire(1, { maxWait: "1m" });
      const response = await fetch(env.PARTNER_URL, { method: "POST", body: message.body });
      await response.body?.cancel();
      // A pause holds back every consumer, even those that are waiting already.
      if (response.status === 429)
        await partner.pause(`${Number(response.headers.get("Retry-After")) || 5}s`);
      if (response.ok) message.ack();
      else message.retry();
    }
  },
} satisfies ExportedHandler<Env, string>;
