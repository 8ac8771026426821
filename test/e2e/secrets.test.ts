import { createHash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { send, statusesOf } from "../support/send.ts";

const SOURCES = ["bearer", "cookie:sid", "header:x-key", "query:k", "param:id", "path", "body:email"];

async function everythingIn(directory) {
  const entries = await readdir(directory, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map((file) => join(file.parentPath, file.name));
  return (await Promise.all(files.map((file) => readFile(file, "latin1")))).join();
}

test("no raw key reaches storage, logs, headers or an admin's answers", async () => {
  const origin = await startOrigin((request, response) =>
    origin.count === 1 ? request.socket.destroy() : response.end("ok"),
  );
  const runtime = await Runtime.start(
    await weir({
      ORIGIN: origin.url,
      POLICIES: { metered: { limit: 4, period: "1h", blockFor: "1h" } },
      RULES: SOURCES.map((key) => ({ policy: "metered", path: "/:id", key })),
      SETTINGS: { timeout: "30s", headers: "both" },
    }),
  );
  onTestFinished(() => Promise.all([runtime.stop(), origin.stop()]));

  const seen = [];
  const path = "/hush-id?k=hush-query";
  const headers = { Authorization: "Bearer hush-token", Cookie: "sid=hush-cookie", "X-Key": "hush-key" };
  const body = "email=hush@example.com";
  const statuses = await statusesOf(
    [body, body, `${body}&email=hush`, `{"hush${body}`, body],
    async (body) => {
      const response = await send(runtime.url, path, { method: "POST", headers, body });
      seen.push(response.headers, response.body.toString());
      return response;
    },
  );
  expect(statuses).toEqual([502, 200, 400, 400, 429]);

  const { matches } = await runtime.call("explain", { url: path, method: "POST", headers, body });
  expect(matches).toHaveLength(SOURCES.length);
  for (const { key } of matches) {
    const report = await runtime.call("inspect", { key });
    // The rejected requests had every key but the body's.
    expect(report.buckets).toMatchObject([{ remaining: key.startsWith("body") ? 2 : 0 }]);
    seen.push(report, await runtime.call("block", { key, duration: "1h" }));
  }
  const stats = async () => JSON.stringify(await runtime.call("stats"));
  const tokenHash = createHash("sha256").update("hush-token").digest("hex");
  await expect.poll(stats, { timeout: 30_000 }).toContain(tokenHash);
  seen.push(await stats());
  await runtime.kill();

  const [stored, logged] = [await everythingIn(runtime.stateDirectory), runtime.logs.join()];
  // These show that the search below looks in the right places.
  expect(stored).toContain("metered");
  expect(logged).toContain("origin-unreachable");
  expect(`${stored} ${logged} ${JSON.stringify(seen)}`.match(/.{0,40}hush.{0,40}/gi)).toBeNull();
});
