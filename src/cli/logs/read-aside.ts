import { fork } from "node:child_process";
import { on } from "node:events";
import { extname } from "node:path";
import type { AddressRange } from "../../rules/address.ts";
import { type HeaderNames, type Packed, unpacker } from "./packed.ts";
import type { Logs } from "./read-logs.ts";
import { Reading } from "./reading.ts";

export interface Order {
  paths: string[];
  logFormat?: string;
  proxies?: AddressRange[];
  host?: string;
  names: HeaderNames;
}

/** The reader's last message has nothing packed. */
export interface Progress {
  reading?: Reading;
  packed?: Packed;
  failure?: string;
}

const READER = new URL(`reader-process${extname(import.meta.url)}`, import.meta.url);
/** The reader works this many batches ahead, so that it is seldom waited for. */
const BATCHES_AHEAD = 3;

/** Does what `readLogs` does in a process of its own, and so on another core. */
export function readLogsAside(order: Order): Logs {
  const reading = new Reading();
  async function* batches() {
    const reader = fork(READER, {
      serialization: "advanced",
      stdio: [...descriptorsFor(order.paths), "ipc"],
    });
    reader.on("close", (code, signal) =>
      reader.emit("message", { failure: `The logs' reader ended with ${signal ?? code}.` }),
    );
    // If the reader has ended, the line above says so.
    const send = (message: Order | "more") => reader.send(message, () => {});
    const unpack = unpacker(order.names);
    try {
      send(order);
      for (let ahead = 1; ahead < BATCHES_AHEAD; ahead++) send("more");
      for await (const [progress] of on(reader, "message") as AsyncIterable<[Progress]>) {
        if (progress.failure) throw new Error(progress.failure);
        Object.assign(reading, progress.reading);
        if (!progress.packed) return;
        send("more");
        yield* unpack(progress.packed);
      }
    } finally {
      reader.kill();
    }
  }
  return { reading, batches: batches() };
}

/** A shell names `<(gzip -dc FILE)` as /dev/fd/63, so the reader needs that descriptor besides the standard three. */
function descriptorsFor(paths: string[]): (number | "ignore")[] {
  const named = paths.map((path) => Number(/^\/(?:dev|proc\/self)\/fd\/(\d+)$/.exec(path)?.[1] ?? 2));
  return Array.from({ length: Math.max(2, ...named) + 1 }, (_, fd) =>
    fd <= 2 || named.includes(fd) ? fd : "ignore",
  );
}
