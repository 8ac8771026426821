import { randomBytes } from "node:crypto";
import { crc32, deflateSync } from "node:zlib";
import { expect, onTestFinished } from "vitest";

/**
 * Runs `flow` on a page with no cookies, and fails if any response was a refusal or the browser went
 * anywhere but to Weir. A page can look whole although a script or an icon was refused, so all are watched.
 */
export async function visit(browser, { url, ip = "192.0.2.1" }, flow) {
  const context = await browser.newContext({
    baseURL: url,
    locale: "en-US",
    extraHTTPHeaders: { "CF-Connecting-IP": ip },
  });
  onTestFinished(() => context.close());
  context.setDefaultTimeout(30_000);

  const requested = [];
  const refused = [];
  context.on("request", (request) => requested.push(request.url()));
  context.on(
    "response",
    (response) => [413, 429, 503].includes(response.status()) && refused.push(response.url()),
  );
  const page = await context.newPage();
  page.on("websocket", (socket) => requested.push(socket.url()));

  try {
    await flow(page);
  } finally {
    // These are checked after a failed flow too, because they usually explain it.
    const bypassed = requested.filter(
      (one) => /^(http|ws)/.test(one) && new URL(one).host !== new URL(url).host,
    );
    expect.soft(refused, "requests that were refused").toEqual([]);
    expect.soft(bypassed, "requests that went around Weir").toEqual([]);
  }
}

/** Clicks a form's button. A refused form fails here with its status, and not later as a timeout. */
export async function submit(page, button) {
  const isForm = (request) => request.isNavigationRequest() && request.method() === "POST";
  const [response] = await Promise.all([
    page.waitForResponse((response) => isForm(response.request())),
    button.click(),
  ]);
  expect(response.status(), `POST ${response.url()}`).toBeLessThan(400);
  await page.waitForLoadState();
}

/** A real PNG of just over 5 MB, since applications look into what they are given. It is noise, which cannot shrink. */
export const PICTURE = (() => {
  const side = 2300;
  const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (type, data) => {
    const typed = Buffer.concat([Buffer.from(type), data]);
    return [word(data.length), typed, word(crc32(typed))];
  };
  const greyHeader = Buffer.concat([word(side), word(side), Buffer.from([8, 0, 0, 0, 0])]);
  const rows = Array.from({ length: side }, () => randomBytes(side + 1).fill(0, 0, 1));
  const buffer = Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    ...chunk("IHDR", greyHeader),
    ...chunk("IDAT", deflateSync(Buffer.concat(rows), { level: 0 })),
    ...chunk("IEND", Buffer.alloc(0)),
  ]);
  return { name: "noise.png", mimeType: "image/png", buffer };
})();

/** Fetches a file with the page's own cookies, and fails unless it is as long as the picture. */
export async function expectPictureAt(page, path) {
  const bytes = await page.evaluate(async (path) => (await (await fetch(path)).blob()).size, path);
  expect(bytes).toBe(PICTURE.buffer.length);
}
