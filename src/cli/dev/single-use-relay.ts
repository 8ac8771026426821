import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";

const HOST = "127.0.0.1";

export interface Relay {
  port: number;
  /** Where new connections lead. */
  targetPort: number;
}

/**
 * Passes HTTP on loopback byte for byte, but adds `Connection: close` to each response, so that no client reuses a
 * connection. It does not keep the process alive.
 */
export async function startSingleUseRelay(): Promise<Relay> {
  const server = createServer({ noDelay: true }, (client) => {
    const target = connect({ host: HOST, port: relay.targetPort, noDelay: true });
    client.pipe(target).once("data", (start: Buffer) => {
      client.write(withConnectionClose(start));
      target.pipe(client);
    });
    // An error is followed by "close", which is how the other side learns of it.
    client.on("error", () => {}).on("close", () => target.destroy());
    // The target may answer and hang up in the middle of an upload, and its answer must still arrive.
    target.on("error", () => {}).on("close", () => client.unpipe().resume().end());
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
