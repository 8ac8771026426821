import { API_TOKEN } from "../harness/runtime.ts";
import type { Contender } from "./contenders.ts";
import { siteRequest } from "./site.ts";

export interface LoadRequest {
  path: string;
  headers: Record<string, string>;
  /** With one, the request is a POST. */
  body?: string;
}

/** The requests that one key sends to a contender at this URL. A load repeats them. */
export type Traffic = (
  key: number,
  url: string,
  contender: Contender,
) => LoadRequest[] | Promise<LoadRequest[]>;

const FILES_PER_PAGE = 10;

/** Keys are client addresses, numbered from 10.0.0.0. */
const from = (key: number) => ({ "CF-Connecting-IP": `10.${key >> 16}.${(key >> 8) & 255}.${key & 255}` });

/** One request with next to no headers. */
export const bareRequest: Traffic = (key, _, { path = "/" }) => [{ path, headers: from(key) }];

export const jsonCheck: Traffic = (key) => [
  {
    path: "/_weir/v1/check",
    headers: { Authorization: `Bearer ${API_TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify({ policy: "bench", key: `user:${key}` }),
  },
];

/** A page and its files, from a browser that holds whatever cookie the page before gave it. */
export const reading: Traffic = async (key, url, { vars }) => {
  const requests = Array.from({ length: 1 + FILES_PER_PAGE }, (_, part) =>
    siteRequest(part, new URL(url).host),
  );
  const page = await fetch(url, { headers: { ...from(key), Accept: "text/html" } });
  await page.arrayBuffer();
  const cookie = page.headers.get("Set-Cookie")?.replace(/;.*/, "");
  if (!cookie && (vars as { SETTINGS?: { overload?: boolean } }).SETTINGS?.overload)
    throw new Error(`a page came with status ${page.status} and no pass`);
  return requests.map(({ path, headers }) => ({
    path,
    headers: { ...headers, ...from(key), ...(cookie && { Cookie: cookie }) },
  }));
};
