import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { crash, expectNothingLeft, npmStart, restartsOf, WORKERD, WRANGLER } from "./npm-run.ts";

test("npm start keeps its port and counts through a crash, and names the cause when it cannot start again", async () => {
  const run = await npmStart(["--port", "0"]);
  const check = async () => {
    const body = JSON.stringify({ policy: "logins", key: "pat" });
    const headers = { Authorization: "Bearer dev-api-token" };
    return (await fetch(`${run.url}/_weir/v1/check`, { method: "POST", headers, body })).json();
  };
  expect(await check()).toMatchObject({ remaining: 39 });

  await crash(run, WORKERD);
  expect(await vi.waitFor(check, { timeout: 50_000 })).toMatchObject({ remaining: 38 });
  expect(restartsOf(run)).toEqual([
    "wrangler dev exited with code 1 (workerd was killed by SIGKILL). Starting it again.",
  ]);

  // Another server takes the port before wrangler is back.
  await crash(run, WRANGLER);
  const squatter = createServer();
  onTestFinished(() => void squatter.close());
  await vi.waitFor(() => once(squatter.listen(Number(new URL(run.url).port), "127.0.0.1"), "listening"));
  expect(await run.exitCode).toBe(1);
  expect(run.output).toMatch(
    /Giving up after 3 failed restarts.*code 1 \(Address already in use.*\n.*logs in \S+/,
  );
  await expectNothingLeft(run);
}, 150_000);
