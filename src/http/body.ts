import { MAX_BODY_BYTES } from "../bounds.ts";
import { sleep, systemClock } from "../clock.ts";
import { bodyTooLarge, WeirError } from "../error.ts";

const MAX_DRAINED_BYTES = 1024 * 1024;
/** A body that is slow to come must not hold up its answer for long. */
const MAX_DRAIN_MS = 1000;

type Message = Pick<Request | Response, "headers" | "body">;

/** The whole body, or a 413 as soon as it is known to be too large. With "start", its first `maxBytes` will do. */
export async function readBody(
  request: Message,
  maxBytes = MAX_BODY_BYTES,
  part?: "start",
): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  const readUpTo = (bytes: number) => read(request, bytes, (chunk) => chunks.push(chunk));
  if (part) return readUpTo(maxBytes - 1).then(() => new Blob(chunks).slice(0, maxBytes).bytes());
  if (declaredBytesOf(request) > maxBytes || !(await readUpTo(maxBytes))) throw bodyTooLarge(maxBytes);
  return chunks.length === 1 ? (chunks[0] as Uint8Array) : new Blob(chunks).bytes();
}

/**
 * Reads and discards the body. Answering with a body unread resets the connection, which would fail the visitor's next
 * request.
 */
export async function drainBody(request: Request): Promise<void> {
  if (!request.body || request.body.locked || declaredBytesOf(request) > MAX_DRAINED_BYTES) return;
  const drained = new AbortController();
  await Promise.race([
    read(request, MAX_DRAINED_BYTES, () => {}),
    sleep(systemClock, MAX_DRAIN_MS, drained.signal),
  ]).catch(() => {});
  drained.abort();
}

const declaredBytesOf = (request: Message) => Number(request.headers.get("Content-Length"));

/** Returns whether the body ended within `maxBytes`. What lies beyond can still be read afterwards. */
async function read(
  { body }: Message,
  maxBytes: number,
  onChunk: (chunk: Uint8Array) => void,
): Promise<boolean> {
  let bytes = 0;
  try {
    for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
      onChunk(chunk);
      bytes += chunk.byteLength;
      if (bytes > maxBytes) return false;
    }
  } catch (cause) {
    throw new WeirError(400, "body: it broke off before its end", { cause });
  }
  return true;
}
