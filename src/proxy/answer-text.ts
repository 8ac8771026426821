import type { Clock } from "../clock.ts";
import { readBody } from "../http/body.ts";

/** The visitor gets nothing while the body is read, so one that trickles is not waited for. */
const MAX_READ_MS = 10_000;

/**
 * Reads a copy of a response's body. It gives nothing for one that is too large, too slow or not text, which includes
 * any that the runtime has left compressed.
 */
export function textOf(response: Response, maxBytes: number, clock: Clock): Promise<string | undefined> {
  return new Promise((resolve) => {
    const cancelTimer = clock.after(MAX_READ_MS, () => resolve(undefined));
    void readCopy(response, maxBytes)
      .then(resolve, () => resolve(undefined))
      .finally(cancelTimer);
  });
}

async function readCopy(response: Response, maxBytes: number): Promise<string> {
  const copy = response.clone();
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(await readBody(copy, maxBytes));
  } finally {
    // Left open, the copy would hold the whole download in memory.
    copy.body?.cancel().catch(() => {});
  }
}
