import { expect, onTestFinished } from "vitest";

/**
 * Runs `flow` on a page with no cookies, and fails if any response was a 429 or the browser went to the
 * application's own address. A page can look whole although a script or an icon was refused, so all are watched.
 */
export async function visit(browser, { weirUrl, appUrl }, flow) {
  const context = await browser.newContext({ baseURL: weirUrl, locale: "en-US" });
  onTestFinished(() => context.close());
  context.setDefaultTimeout(30_000);

  const requested = [];
  const refused = [];
  context.on("request", (request) => requested.push(request.url()));
  context.on("response", (response) => response.status() === 429 && refused.push(response.url()));
  const page = await context.newPage();
  page.on("websocket", (socket) => requested.push(socket.url()));

  try {
    await flow(page);
  } finally {
    // These are checked after a failed flow too, because they usually explain it.
    const bypassed = requested.filter((url) => new URL(url).port === new URL(appUrl).port);
    expect.soft(refused, "requests that were refused").toEqual([]);
    expect.soft(bypassed, "requests that went around Weir").toEqual([]);
  }
}
