import { expect, test } from "vitest";
import { expectNothingLeft, npmStart, pidsOf, scratchFolder, WORKERD } from "./npm-run.ts";

test("npm start ends with the cause if workerd is killed, and the next start has the counts", async () => {
  const state = scratchFolder();
  const check = async ({ url }) => {
    const body = JSON.stringify({ policy: "logins", key: "pat" });
    const headers = { Authorization: "Bearer dev-api-token" };
    return (await fetch(`${url}/_weir/v1/check`, { method: "POST", headers, body })).json();
  };
  const run = await npmStart(["--port", "0"], {}, state);
  expect(await check(run)).toMatchObject({ remaining: 39 });

  process.kill((await pidsOf(run, WORKERD)).at(-1), "SIGKILL");
  expect(await run.exitCode).toBe(1);
  expect(run.output).toMatch(/workerd was killed by SIGKILL\. .*logs in \S+/);
  await expectNothingLeft(run);

  const { port } = new URL(run.url);
  expect(await check(await npmStart(["--port", port], {}, state))).toMatchObject({ remaining: 38 });
}, 150_000);

test.each(["SIGKILL", "SIGHUP", "SIGTERM"])(
  "%s to weir dev alone leaves nothing running",
  async (signal) => {
    const run = await npmStart();
    expect(await pidsOf(run, WORKERD)).toHaveLength(2);
    process.kill((await pidsOf(run, "main.ts dev")).at(-1), signal);
    await expectNothingLeft(run);
  },
  150_000,
);
