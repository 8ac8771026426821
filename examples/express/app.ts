import { finished } from "node:stream/promises";
import { createGuard, type GuardOptions, type Transport } from "edge-weir/client";
import express from "express";

/** Express middleware. The functions among its options are given Express's own request. */
export function rateLimit(options: GuardOptions<express.Request>): express.RequestHandler {
  const guard = createGuard(options);
  return async (req, res, next) => {
    const left = new AbortController();
    // Given a key, a guard reads only Accept, to choose between a page and a problem, and the signal.
    const init = { headers: { Accept: req.get("Accept") ?? "*/*" }, signal: left.signal };
    const request = new Request("http://localhost/", init);
    const { refusal, headers, holdUntil } = await guard(request, req);
    if (refusal)
      return void res
        .status(refusal.status)
        .setHeaders(refusal.headers)
        .end(await refusal.text());
    for (const [name, value] of Object.entries(headers)) res.append(name, value);
    const handled = finished(res).catch(() => untilHandled(req, res, left));
    void holdUntil(handled.then(() => res.statusCode));
    next();
  };
}

/** A visitor that leaves does not stop a handler that has its request and has yet to answer. So this waits for the answer. */
async function untilHandled(
  req: express.Request,
  res: express.Response,
  left: AbortController,
): Promise<void> {
  if (res.headersSent || !req.complete) return;
  // With this, a handler that never answers loses its slot after maxHold.
  left.abort();
  await new Promise<void>((resolve) => {
    res.end = () => {
      resolve();
      return res;
    };
  });
}

const VISITORS = { name: "visitors-of-app", limit: 100, period: "1m" };
const UPLOADS = { name: "uploads", algorithm: "concurrency", limit: 2 };

export function createApp(transport: Transport) {
  // Outside Cloudflare nothing sets CF-Connecting-IP. Behind a proxy, `req.ip` needs Express's "trust proxy".
  const key = (req: express.Request) => `ip:${req.ip}`;
  return express()
    .use(rateLimit({ transport, key, policy: VISITORS, failOpen: true }))
    .get("/", (_req, res) => void res.send("Hello\n"))
    .post("/echo", rateLimit({ transport, key, policy: UPLOADS }), (req, res) => void req.pipe(res));
}
