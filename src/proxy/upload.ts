import type { BodyReader } from "../http/body-end.ts";
import { inLargeReads } from "./large-reads.ts";
import type { LiveRequest } from "./live-request.ts";

/** A request's body on its way to the origin. Only one that is watched has the fields after `whole`. */
export interface Upload {
  /** There is none if the call must inherit it from the request. */
  body?: ReadableStream<Uint8Array> | Uint8Array;
  /** For a body that is still coming, this resolves at its end, with whether it all went. */
  whole?: Promise<boolean>;
  /** Resolves when the visitor has sent its first bytes. */
  begun?: Promise<unknown>;
  isAwaitingVisitor?: boolean;
  /** If the origin hangs up now, it may be doing so on the upload. */
  isBrokenOff?: boolean;
  /** Aborts the call if the visitor's side fails. Aborting only the body could make a chunked one look whole. */
  stop?: AbortController;
}

/** Buffers on the way can swallow a body that the origin never reads. A login form is smaller than this, and is read whole. */
const SMALL_BYTES = 8 * 1024;
/** The runtime takes one write before it has reached the origin, so the first bytes go singly, and the second proves it. */
const PROBE_BYTES = 2;

/**
 * Starts the upload. One that is still coming starts the deadline itself. Watching it costs CPU, so that is only for
 * a request that holds a slot or an attempt until it is answered.
 */
export function uploadOf(live: LiveRequest, isWatched: boolean, startDeadline: () => void): Upload {
  const { request, method, body } = live;
  // The runtime lets these methods inherit a body from another request, but not be given one. So it cannot be watched.
  if (method === "GET" || method === "HEAD") return { isBrokenOff: true };
  if (body && !isWatched) return { body };

  // These streams keep the upload's length.
  const lengthBytes = body?.length || Number(request.headers.get("Content-Length")) || undefined;
  const stream = lengthBytes ? new FixedLengthStream(lengthBytes) : new IdentityTransformStream();
  const source = (body ? new Response(body) : request).body as ReadableStream<Uint8Array>;
  if (isWatched) return watched(inLargeReads(source), stream, lengthBytes, startDeadline);
  // A slow upload is the visitor's doing, so the origin's time starts when that has ended. If it breaks off, so does the
  // call to the origin, which is where that is handled.
  const piping = source.pipeTo(stream.writable).finally(startDeadline);
  return { body: stream.readable, whole: succeeds(piping) };
}

const succeeds = (work: Promise<unknown>) => work.then(() => true).catch(() => false);

/** Passes an upload on chunk by chunk. The deadline starts afresh whenever anything moves. */
function watched(
  source: BodyReader,
  { readable, writable }: IdentityTransformStream,
  lengthBytes: number | undefined,
  startDeadline: () => void,
): Upload {
  const writer = writable.getWriter();
  const stop = new AbortController();
  let takenBytes = 0;
  /** The visitor has sent all of a body that is small. */
  let isSmall = false;
  const upload: Upload = {
    body: readable,
    stop,
    get isBrokenOff() {
      return !isSmall && (takenBytes >= PROBE_BYTES || upload.isAwaitingVisitor);
    },
  };

  async function read() {
    upload.isAwaitingVisitor = true;
    startDeadline();
    const part = await source.read().catch((error) => {
      stop.abort();
      throw error;
    });
    upload.isAwaitingVisitor = false;
    startDeadline();
    return part;
  }

  async function copy(): Promise<void> {
    for (let part = await begun; !part.done; part = await read()) {
      const sentBytes = takenBytes + part.value.length;
      isSmall = sentBytes === lengthBytes && sentBytes <= SMALL_BYTES;
      for (let rest = part.value; rest.length > 0; ) {
        const bytes = takenBytes < PROBE_BYTES && !isSmall ? 1 : rest.length;
        await writer.write(rest.subarray(0, bytes));
        takenBytes += bytes;
        rest = rest.subarray(bytes);
      }
      // The origin has the whole request, so from here a visitor who leaves must not stop the call.
      if (sentBytes === lengthBytes) break;
    }
    isSmall = takenBytes <= SMALL_BYTES;
    startDeadline();
    await writer.close();
  }

  const begun = read();
  // An origin that stops reading may still answer, and if it does not, its call fails.
  return Object.assign(upload, { begun, whole: succeeds(copy()) });
}
