import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import type { LoadResult } from "./wrk.ts";

/** The runtime or the origin writes these, so an imitation is not taught them. */
const NOT_TAUGHT = /^(connection|content-length|date|keep-alive|transfer-encoding)$/i;
/** The counts in a limiter's headers gain and lose a digit during a round, while its imitation's stand still. */
const MAX_DRIFT_BYTES = 5;

/** Has one Worker repeat what another answers now. It throws unless the two then send the same bytes. */
export async function imitate(url: string, modelUrl: string): Promise<void> {
  const wanted = await answerOf(modelUrl);
  const headers = Object.fromEntries(wanted.headers.filter(([name]) => !NOT_TAUGHT.test(name)));
  await fetch(url, { method: "PUT", body: JSON.stringify({ ...wanted, headers }) });
  const given = await answerOf(url);
  if (!isDeepStrictEqual(given, wanted))
    throw new Error(`an imitation sends ${JSON.stringify(given)} in place of ${JSON.stringify(wanted)}`);
}

/** Says how the answers differed in size under load, or nothing if they did not. */
export function driftOf(imitation: LoadResult, model: LoadResult): string | undefined {
  const bytesOf = ({ bytes, answers }: LoadResult) => Math.round(bytes / answers);
  if (Math.abs(bytesOf(imitation) - bytesOf(model)) <= MAX_DRIFT_BYTES) return undefined;
  return `answers of ${bytesOf(imitation)} bytes in place of ${bytesOf(model)}`;
}

/** The answer as it is on the wire, but for the time in `Date`. `fetch` would hide the headers' case and order. */
async function answerOf(url: string) {
  const request = get(url, { agent: false, headers: { "CF-Connecting-IP": "10.0.0.0" } });
  const [response] = (await once(request, "response")) as [IncomingMessage];
  const { statusCode: status, rawHeaders } = response;
  const headers = rawHeaders.flatMap((name, index): [string, string][] =>
    index % 2 === 0 ? [[name, name === "Date" ? "" : (rawHeaders[index + 1] ?? "")]] : [],
  );
  return { status, headers, body: await text(response) };
}
