import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

export const DEMO_PASSWORD = "open-sesame";

/** A site for Weir to stand in front of. It greets every request, and `POST /login` wants `DEMO_PASSWORD`. */
export async function startDemoOrigin(): Promise<{ url: string; stop(): void }> {
  // Node closes idle connections after 5 s by default, which races with their reuse.
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const [status, text] = await answer(request);
    response.writeHead(status, { "Content-Type": "text/plain; charset=utf-8" }).end(`${text}\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop: () => server.close().closeAllConnections(),
  };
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
