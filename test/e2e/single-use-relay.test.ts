import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { startOrigin } from "../../harness/origin.ts";
import { startSingleUseRelay } from "../../src/cli/dev/single-use-relay.ts";

async function relayTo(handle) {
  const origin = await startOrigin(handle);
  onTestFinished(() => origin.stop());
  const relay = await startSingleUseRelay();
  relay.targetPort = Number(new URL(origin.url).port);
  return { origin, url: `http://127.0.0.1:${relay.port}` };
}

test("the relay passes bodies whole, and gives each request its own connection", async () => {
  const sockets = new Set();
  const { url } = await relayTo((request, response) => {
    sockets.add(request.socket);
    // Like workerd, this origin then sends no Connection header.
    response.removeHeader("Connection");
    request.pipe(response);
  });
  const body = "HTTP/1.1 200 OK\r\né".repeat(50_000);
  for (let count = 0; count < 4; count++)
    expect((await (await fetch(url, { method: "POST", body })).text()) === body).toBe(true);
  expect(sockets.size).toBe(4);
});

test("the relay passes a WebSocket", async () => {
  const { origin, url } = await relayTo();
  new WebSocketServer({ server: origin.server }).on("connection", (peer) =>
    peer.on("message", (data) => peer.send(`got ${data}`)),
  );
  const socket = new WebSocket(url);
  await once(socket, "open");
  socket.send("hello");
  expect(String((await once(socket, "message"))[0])).toBe("got hello");
  socket.close();
});

test("the relay fails a request when its target is gone", async () => {
  const { origin, url } = await relayTo();
  await origin.stop();
  await expect(fetch(url)).rejects.toThrow("fetch failed");
});
