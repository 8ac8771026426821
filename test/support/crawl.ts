import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { startOrigin } from "../../harness/origin.ts";
import { Random } from "../../sim/random.ts";
import { DEFAULT_ORIGIN, ModelOrigin } from "../../sim/stage/origin.ts";
import { systemClock } from "../../src/clock.ts";
import { send } from "./send.ts";

/** An origin that can serve ten pages a second, until the test ends. */
export async function startSmallOrigin() {
  const model = new ModelOrigin(systemClock, new Random(1), { ...DEFAULT_ORIGIN, workers: 1, backlog: 30 });
  const origin = await startOrigin(async ({ url }, response) =>
    response.writeHead(await model.serve(url), { "Content-Type": "text/html" }).end("ok"),
  );
  onTestFinished(() => origin.stop());
  return origin;
}

/** Asks for pages from ever new addresses, for two minutes at most. Its `gapMs` may be changed as it goes. */
export function crawl(url, gapMs, headers = {}, pathOf = (count) => `/pages/${count}`) {
  const crawler = { gapMs, isOn: true };
  const untilMs = Date.now() + 120_000;
  const asking = (async () => {
    for (let count = 0; crawler.isOn && Date.now() < untilMs; count++) {
      const ip = `10.0.${count >> 8}.${count & 255}`;
      send(url, pathOf(count), { ip, headers: { Accept: "text/html", ...headers } }).catch(() => {});
      await sleep(crawler.gapMs);
    }
  })();
  const stop = () => {
    crawler.isOn = false;
    return asking;
  };
  onTestFinished(stop);
  return Object.assign(crawler, { stop });
}
