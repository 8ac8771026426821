import { fileURLToPath } from "node:url";
import { cloudflareTest } from "@cloudflare/vitest-pool-workers";
import { defineConfig } from "vitest/config";

// Without these, the tools try to call Cloudflare.
process.env.CLOUDFLARE_CF_FETCH_ENABLED = "false";
process.env.WRANGLER_SEND_METRICS = "false";

const sourceOf = (path: string) => fileURLToPath(new URL(`src/${path}`, import.meta.url));
/** The examples import the package by its name. */
const alias = {
  "edge-weir/client": sourceOf("client/index.ts"),
  "edge-weir/hono": sourceOf("client/hono.ts"),
  "edge-weir/testing": sourceOf("testing/index.ts"),
};

const inNode = (name: string, timeoutMs = 60_000) => ({
  resolve: { alias },
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: timeoutMs, hookTimeout: timeoutMs },
});

/** These test code that needs no runtime, on virtual time. Each file that runs in workerd takes seconds to load. */
const WITHOUT_WORKERD = [
  "test/{algorithms,engine,operations,distance,testing,simulation}/**/*.test.ts",
  "test/config/{duration,jwt,origins,policy,reference,rule,settings}.test.ts",
  "test/monitor/{conditions,outbox}.test.ts",
  "test/overload/*.test.ts",
];

/** Whole storms take over a minute of CPU to simulate, which `npm test` cannot spare. */
const STORMS = ["test/overload/{storms,mishaps}.test.ts"];

/** Where the engine runs in the tests' own process, its invariants are asserted after every command. */
const WITH_INVARIANTS = { setupFiles: "test/support/watch-engine.ts", testTimeout: 60_000 };

export default defineConfig({
  test: {
    // Many tests wait on other processes, so even two cores keep three busy.
    maxWorkers: 3,
    silent: "passed-only",
    globalSetup: "test/dashboard/global-setup.ts",
    projects: [
      {
        plugins: [cloudflareTest({ wrangler: { configPath: "./test/wrangler.toml" } })],
        test: {
          name: "workers",
          include: ["test/**/*.test.ts"],
          exclude: [...WITHOUT_WORKERD, "test/{cli,e2e,commands,faults,browser,apps,releases}/**"],
          ...WITH_INVARIANTS,
        },
      },
      { test: { name: "node", include: WITHOUT_WORKERD, exclude: STORMS, ...WITH_INVARIANTS } },
      { test: { name: "storms", include: STORMS, ...WITH_INVARIANTS } },
      inNode("cli"),
      inNode("e2e"),
      inNode("commands"),
      inNode("faults"),
      inNode("browser"),
      inNode("releases"),
      // These tests also set up and start a whole application.
      inNode("apps", 180_000),
    ],
  },
});
