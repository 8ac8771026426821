import { MAX_BODY_BYTES } from "../bounds.ts";
import { sleep, systemClock } from "../clock.ts";
import { bodyTooLarge, WeirError } from "../error.ts";

const MAX_DRAINED_BYTES = 1024 * 1024;
/** A body that is slow to come must not hold up its answer for long. */
const MAX_DRAIN_MS = 1000;

type Message = Pick<Request | Response, "headers" | "body" | "arrayBuffer">;

/** The whole body, or a 413 as soon as it is known to be too large. With "start", its first `maxBytes` will do. */
export async function readBody(
  request: Message,
  maxBytes = MAX_BODY_BYTES,
  part?: "start",
): Promise<Uint8Array> {
  const declaredBytes = part ? 0 : declaredBytesOf(request);
  if (declaredBytes > maxBytes) throw bodyTooLarge(maxBytes);
  // HTTP holds a body to the length that it declares, unless it is decoded. Reading that in one step is much quicker.
  const isBounded = declaredBytes > 0 && !request.headers.has("Content-Encoding");
  const reading = isBounded ? request.arrayBuffer() : gather(request, part ? maxBytes - 1 : maxBytes);
  const body = new Uint8Array(await reading.catch(brokeOff));
  if (body.length <= maxBytes) return body;
  if (part) return body.subarray(0, maxBytes);
  throw bodyTooLarge(maxBytes);
}

function brokeOff(cause: unknown): never {
  throw new WeirError(400, "body: it broke off before its end", { cause });
}

async function gather(request: Message, maxBytes: number): Promise<ArrayBuffer> {
  const chunks: Uint8Array[] = [];
  await read(request, maxBytes, (chunk) => chunks.push(chunk));
  return new Blob(chunks).arrayBuffer();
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

/** Stops at the end, or once it is past `maxBytes`. What lies beyond can still be read afterwards. */
async function read({ body }: Message, maxBytes: number, onChunk: (chunk: Uint8Array) => void) {
  let bytes = 0;
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    onChunk(chunk);
    bytes += chunk.byteLength;
    if (bytes > maxBytes) return;
  }
}
