import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startDev } from "../../harness/dev.ts";
import { send } from "../support/send.ts";

/* This needs real time, as the race is with wrangler's own timers. That is why it is not part of `npm test`. */

test("npm start loses no request that comes just as wrangler would give up an idle connection", async () => {
  const weir = await startDev();
  onTestFinished(weir.stop);
  const statuses = [];
  for (const pauseMs of [0, 4950, 4950, 4960, 4970, 4980, 4990, 4950]) {
    await sleep(pauseMs);
    const answers = await Promise.all(Array.from({ length: 6 }, () => send(weir.url, "/")));
    statuses.push(...answers.map(({ status }) => status));
  }
  expect(statuses).toEqual(Array(48).fill(200));
});
