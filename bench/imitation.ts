import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import type { LoadRequest } from "./traffic.ts";
import type { LoadResult } from "./wrk.ts";

/** The runtime writes these, so an imitation is not taught them. */
const NOT_TAUGHT = /^(connection|content-length|date|keep-alive|transfer-encoding)$/i;
/** The counts in a limiter's headers gain and lose a digit during a round, while its imitation's stand still. */
const MAX_DRIFT_BYTES = 5;

/** Has one Worker repeat what another answers now. It throws unless the two then send the same bytes. */
export async function imitate(url: string, modelUrl: string, sample: LoadRequest): Promise<void> {
  const wanted = await answerOf(modelUrl, sample);
  const headers = Object.fromEntries(wanted.headers.filter(([name]) => !NOT_TAUGHT.test(name)));
  await fetch(url, { method: "PUT", body: JSON.stringify({ ...wanted, headers }) });
  const given = await answerOf(url, sample);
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
async function answerOf(url: string, sample: LoadRequest) {
  const options = { agent: false, method: sample.body ? "POST" : "GET", headers: sample.headers };
  const asking = request(url + sample.path, options).end(sample.body);
  const [response] = (await once(asking, "response")) as [IncomingMessage];
  const { statusCode: status, rawHeaders } = response;
  const headers = rawHeaders.flatMap((name, index): [string, string][] =>
    index % 2 === 0 ? [[name, name === "Date" ? "" : (rawHeaders[index + 1] ?? "")]] : [],
  );
  return { status, headers, body: await text(response) };
}
