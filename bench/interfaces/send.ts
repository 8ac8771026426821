import { equal } from "node:assert/strict";
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { ADMIN_TOKEN } from "../../harness/runtime.ts";
import type { AnswerOf } from "../../src/operations/interfaces.ts";
import type { Method } from "../../src/operations/table.ts";
import { operationPath } from "../../src/paths.ts";

/** Posts, and throws unless the answer is a 200. Node's `fetch` would take longer than most of the answers do. */
export async function post(url: string, body: string | Buffer, headers: Record<string, string> = {}) {
  const sent = request(url, { method: "POST", headers: { "CF-Connecting-IP": "192.0.2.1", ...headers } });
  const [response] = (await once(sent.end(body), "response")) as [IncomingMessage];
  const answer = await text(response);
  equal(response.statusCode, 200, `${url} answered ${response.statusCode}: ${answer}`);
  return { headers: response.headers, text: answer };
}

/** Calls an operation of the JSON API, at Weir or at a Worker that stands in for it. */
export async function call<M extends Method>(url: string, method: M, body: object, token = ADMIN_TOKEN) {
  const headers = { Authorization: `Bearer ${token}` };
  const answer = await post(url + operationPath(method), JSON.stringify(body), headers);
  return JSON.parse(answer.text) as AnswerOf<M>;
}
