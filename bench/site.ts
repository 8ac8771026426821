import { setTimeout as sleep } from "node:timers/promises";
import { type Origin, startOrigin } from "../harness/origin.ts";

/* A small site, and the requests with which Chrome reads it. */

export interface SiteRequest {
  path: string;
  headers: Record<string, string>;
}

const BROWSER = {
  "User-Agent":
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
  "Accept-Encoding": "gzip, br",
  "Accept-Language": "en-GB,en;q=0.9",
  "Sec-Ch-Ua": '"Chromium";v="140", "Not=A?Brand";v="24", "Google Chrome";v="140"',
  "Sec-Ch-Ua-Mobile": "?0",
  "Sec-Ch-Ua-Platform": '"Windows"',
};

const FILES = [
  { extension: "css", destination: "style", type: "text/css", accept: "text/css,*/*;q=0.1" },
  { extension: "js", destination: "script", type: "text/javascript", accept: "*/*" },
  { extension: "webp", destination: "image", type: "image/webp", accept: "image/webp,image/*,*/*;q=0.8" },
];

const PAGE_PATH = "/articles/how-a-weir-works";
const BODY = Buffer.alloc(2000, "weir ");

/** Request 0 is for a page, and each other for one of its files. `host` is the site's, as the browser knows it. */
export function siteRequest(part: number, host: string): SiteRequest {
  const file = part > 0 ? FILES[part % FILES.length] : undefined;
  return {
    path: file ? `/assets/part-${part}.${file.extension}` : PAGE_PATH,
    headers: {
      ...BROWSER,
      Accept: file?.accept ?? "text/html,application/xhtml+xml,application/xml;q=0.9,image/webp,*/*;q=0.8",
      Referer: `http://${host}${file ? PAGE_PATH : "/"}`,
      "Sec-Fetch-Dest": file?.destination ?? "document",
      "Sec-Fetch-Mode": file ? "no-cors" : "navigate",
      "Sec-Fetch-Site": "same-origin",
    },
  };
}

/** The site's origin. A page takes it `pageMs`, and a file no time. */
export function startSite(pageMs = 0): Promise<Origin> {
  return startOrigin(async ({ url = "" }, response) => {
    const file = FILES.find(({ extension }) => url.endsWith(`.${extension}`));
    if (!file && pageMs > 0) await sleep(pageMs);
    response.setHeader("Content-Type", file?.type ?? "text/html; charset=utf-8").end(BODY);
  });
}
