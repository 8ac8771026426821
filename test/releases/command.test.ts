import { expect, onTestFinished, test } from "vitest";
import { startOrigin } from "../../harness/origin.ts";
import { bundleRelease } from "../../harness/release.ts";
import { ADMIN_TOKEN, Runtime, weir } from "../../harness/runtime.ts";
import { weirHere } from "../cli/in-process.ts";
import { send } from "../support/send.ts";

test("the command operates the last release, as it must between an upgrade and its deploy", async () => {
  const origin = await startOrigin();
  const vars = {
    ORIGIN: origin.url,
    POLICIES: { site: "1/day" },
    RULES: { policy: "site" },
    SETTINGS: { timeout: "30s" },
  };
  const runtime = await Runtime.start({ ...(await weir(vars)), script: await bundleRelease() });
  onTestFinished(() => Promise.all([runtime.stop(), origin.stop()]));
  const operate = (line) =>
    weirHere(line.split(" "), { env: { WEIR_URL: runtime.url, WEIR_TOKEN: ADMIN_TOKEN } });

  for (const _time of [1, 2]) await send(runtime.url, "/", { ip: "192.0.2.7" });
  await expect
    .poll(() => runtime.call("stats"), { timeout: 20_000 })
    .toMatchObject({ totals: { refused: 1 } });
  for (const [line, text] of [
    ["stats", /1 allowed, 1 refused.*^ip:192.0.2.7 +1/ms],
    ["check site k", /^Allowed/],
    ["inspect k", /site/],
    ["explain / --ip 192.0.2.7", /forward/],
    ["get-config", /site/],
    ["set-rate site k 5/day", /5 per 1d/],
    ["top-up site k 5", /Added: yes/],
    ["block k 1h", /Blocks:\n/],
    ["list-overrides", /Keys:\n/],
    ["reset k", /Blocks: none/],
    ["set-policy site limit=2", /Changes:\n/],
    ["ban 192.0.2.8 1h", /192.0.2.8/],
    ["brake 100/s", /100 per 1s/],
  ])
    expect
      .soft(await operate(line), line)
      .toEqual({ exitCode: 0, stderr: "", stdout: expect.stringMatching(text) });
});
