import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bundle, ROOT } from "../../harness/bundle.ts";
import { Runtime } from "../../harness/runtime.ts";

/** This runs in workerd, as the zones' rules are the runtime's. It answers with the windows that it sees otherwise. */
const JUDGE = `
  import { windowAt } from "./src/algorithms/calendar.ts";
  import { Policies } from "./src/config/policy.ts";
  export default {
    async fetch(request) {
      const wrong = [];
      let compared = 0;
      for (const { startsMs, ...calendar } of await request.json()) {
        const [{ rate }] = new Policies({ p: { algorithm: "fixed-window", limit: 1, ...calendar } }, "").all;
        // The last instants come first, so that no answer is only the remembered one to the question before.
        for (const isLast of [true, false])
          for (const [index, endMs] of startsMs.slice(1).entries()) {
            const startMs = startsMs[index];
            const found = windowAt(rate, isLast ? endMs - 1 : startMs);
            if (found.startMs !== startMs || found.endMs !== endMs) wrong.push({ ...calendar, startMs, found });
            compared++;
          }
      }
      return Response.json({ wrong: wrong.slice(0, 5), compared });
    },
  };`;

test("windows agree with Python's zoneinfo over ten years of days, weeks, quarters, years and anchors on the 28th to 31st", async () => {
  const body = execFileSync("python3", [join(ROOT, "test/apps/windows.py")], { maxBuffer: 2 ** 27 });
  const runtime = await Runtime.start({ name: "judge", script: await bundle({ source: JUDGE }) });
  onTestFinished(() => runtime.stop());
  const { wrong, compared } = await (await fetch(runtime.url, { method: "POST", body })).json();
  expect(wrong).toEqual([]);
  expect(compared).toBeGreaterThan(400_000);
});
