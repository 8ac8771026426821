import { on } from "node:events";
import { AddressSet } from "../../rules/address.ts";
import { findFiles } from "./log-files.ts";
import { readLogFormat } from "./log-format.ts";
import { packer } from "./packed.ts";
import type { Order, Progress } from "./read-aside.ts";
import { readLogs } from "./read-logs.ts";

/* The program that read-aside.ts starts. Its first message is the order, and each later one asks for a batch. */

const messages = on(process, "message");
// A message is lost only if the command has ended, and then this ends too.
const send = (progress: Progress) => process.send?.(progress, () => {});
process.on("disconnect", () => process.exit());

const [{ paths, logFormat, proxies, host, names }]: [Order] = (await messages.next()).value;
try {
  const { reading, batches } = readLogs(findFiles(paths), {
    format: logFormat === undefined ? undefined : readLogFormat(logFormat),
    proxies: proxies && new AddressSet(proxies),
    host,
  });
  const pack = packer(names);
  for await (const batch of batches) {
    send({ reading, packed: pack(batch) });
    await messages.next();
  }
  send({ reading });
} catch (error) {
  send({ failure: (error as Error).message });
}
