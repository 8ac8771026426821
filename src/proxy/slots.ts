import { untilBodyEnds } from "../http/body-end.ts";
import { inLargeReads } from "./large-reads.ts";

/**
 * The response, releasing its slots when its body ends. The body must still be encoded. A WebSocket passes through the
 * runtime unseen, so its slot ends with its handshake.
 */
export async function releaseAtEnd(
  response: Response,
  release: () => Promise<void>,
  request: Request,
): Promise<Response> {
  const length = response.headers.get("Content-Length");
  if (!response.body || request.method === "HEAD" || length === "0") return release().then(() => response);
  const lengthBytes = length === null ? undefined : Number(length);
  const end = { onEnd: release, lengthBytes, disconnected: request.signal };
  let body = untilBodyEnds(inLargeReads(response.body), end);
  // The runtime ignores a Content-Length that is set by hand, and takes it from a stream of fixed length.
  if (lengthBytes !== undefined) body = body.pipeThrough(new FixedLengthStream(lengthBytes));
  const { status, statusText, headers } = response;
  return new Response(body, { status, statusText, headers, encodeBody: "manual" });
}
