import { beforeAll, expect, onTestFinished, test } from "vitest";
import { bundle } from "../../harness/bundle.ts";
import { bundleRelease } from "../../harness/release.ts";
import { ADMIN_TOKEN, Runtime, weir } from "../../harness/runtime.ts";

const VARS = { POLICIES: { api: { limit: 100, period: "1m", burst: 20 } }, SETTINGS: { timeout: "30s" } };

const scripts = {};
beforeAll(async () => {
  scripts.released = await bundleRelease();
  scripts.current = await bundle("src/index.ts");
});

/** A Worker of each release, before the monitor of one of them. */
async function start(objects) {
  const workerOf = async (name, release = name) => ({
    ...(await weir(VARS, { name, objectsOf: "objects" })),
    script: scripts[release],
  });
  const workersWith = (release) =>
    Promise.all([workerOf("objects", release), workerOf("released"), workerOf("current")]);
  const runtime = await Runtime.start(...(await workersWith(objects)));
  onTestFinished(() => runtime.stop());
  async function call(worker, operation, body = {}) {
    const headers = { Authorization: `Bearer ${ADMIN_TOKEN}` };
    const init = { method: "POST", headers, body: JSON.stringify(body) };
    return (await fetch(`${runtime.urlOf(worker)}/_weir/v1/${operation}`, init)).json();
  }
  return {
    deploy: async (release) => runtime.restart(await workersWith(release)),
    change: (worker, change, duration?) => call(worker, "set-policy", { policy: "api", change, duration }),
    async rateUnder(worker) {
      // This makes the Worker hear of the controls.
      await call(worker, "get-config");
      return (await call(worker, "get-rate", { policy: "api", key: "ada" })).rate;
    },
  };
}

test("the release's Workers obey each stage of a change as today's do", async () => {
  const { change, rateUnder } = await start("current");
  await change("current", { limit: 1 }, "1d");
  await change("current", { period: "1s" }, "1h");
  for (const worker of ["released", "current"])
    expect(await rateUnder(worker)).toMatchObject({ limit: 1, period: "1s", burst: 12 });

  await change("current", { period: "1s" }, "1ms");
  for (const worker of ["released", "current"])
    await expect.poll(() => rateUnder(worker)).toMatchObject({ limit: 1, period: "1m", burst: 1 });
});

test("a change that the release stored is never replaced by halves, and is amended once its monitor is deployed", async () => {
  const { change, deploy } = await start("released");
  const [{ endsAtMs }] = (await change("released", { limit: 10 }, "6h")).changes;
  expect(await change("current", { burst: 5 })).toMatchObject({ status: 503 });
  await deploy("current");
  expect((await change("current", { burst: 5 })).changes).toMatchObject([
    { change: { limit: 10, burst: 5 }, endsAtMs },
  ]);
});
