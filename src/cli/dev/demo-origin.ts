import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { HOST } from "../loopback.ts";

export const DEMO_PASSWORD = "open-sesame";

/**
 * Starts a site for Weir to stand before, and gives its URL. It greets all, but `POST /login` wants the password.
 * Each answer waits for `work`, which gives a status other than 200 if the site cannot do it.
 */
export async function startDemoOrigin(work = async (_path: string) => 200): Promise<string> {
  // Node closes idle connections after 5 s by default, which races with their reuse.
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const outcome = await work(request.url ?? "/");
    const [status, text] = outcome === 200 ? await answer(request) : [outcome, "The demo origin gave up."];
    response.writeHead(status, { "Content-Type": "text/plain; charset=utf-8" }).end(`${text}\n`);
  });
  await once(server.listen(0, HOST).unref(), "listening");
  return `http://${HOST}:${(server.address() as AddressInfo).port}`;
}

async function answer(request: IncomingMessage): Promise<[status: number, text: string]> {
  const { method, url = "", headers } = request;
  if (method !== "POST" || !/^\/login\/?(\?|$)/.test(url)) {
    return [200, `The demo origin got ${method} ${url} from ${headers["x-forwarded-for"]}.`];
  }
  const password = await passwordOf(request).catch(() => undefined);
  return password === DEMO_PASSWORD ? [200, "Welcome."] : [401, `Wrong password. Try "${DEMO_PASSWORD}".`];
}

/** From JSON or a form. */
async function passwordOf(request: IncomingMessage): Promise<unknown> {
  const bytes = await buffer(request);
  if (bytes.toString().trimStart().startsWith("{")) return JSON.parse(bytes.toString()).password;
  const headers = { "Content-Type": request.headers["content-type"] ?? "" };
  return (await new Response(bytes, { headers }).formData()).get("password");
}
