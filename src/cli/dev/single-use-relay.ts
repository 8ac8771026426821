import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { HOST } from "../loopback.ts";

/**
 * Wrangler's proxy and the Worker's server both give up an idle connection after 5 s, so a request sent at that moment
 * is lost. This stands between them, and passes each new connection on to `targetPort` byte for byte. It adds
 * `Connection: close` to each response, so that none is ever idle. It does not keep the process alive.
 */
export async function startSingleUseRelay(): Promise<{ port: number; targetPort: number }> {
  const server = createServer({ noDelay: true }, (proxy) => {
    const target = connect({ host: HOST, port: relay.targetPort, noDelay: true });
    proxy.pipe(target).once("data", (start: Buffer) => {
      proxy.write(withConnectionClose(start));
      target.pipe(proxy);
    });
    // An error is followed by "close", which is how the other side learns of it.
    proxy.on("error", () => {}).on("close", () => target.destroy());
    // The target may answer and hang up in the middle of an upload, and its answer must still arrive.
    target.on("error", () => {}).on("close", () => proxy.unpipe().resume().end());
  });
  await once(server.listen(0, HOST).unref(), "listening");
  const relay = { port: (server.address() as AddressInfo).port, targetPort: 0 };
  return relay;
}

/** A 101 is left alone, because its connection goes on as a WebSocket. */
function withConnectionClose(responseStart: Buffer): Buffer {
  const text = responseStart.toString("latin1");
  return Buffer.from(text.replace(/^HTTP\/1\.1 [2-5].*\r\n/, "$&Connection: close\r\n"), "latin1");
}
