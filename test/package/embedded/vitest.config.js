import { cloudflareTest } from "@cloudflare/vitest-pool-workers";
import { defineConfig } from "vitest/config";

export default defineConfig({
  plugins: [cloudflareTest({ wrangler: { configPath: "./wrangler.toml" } })],
  // Vitest cannot pass on what is logged after its request has ended, and its complaints would bury the cause.
  test: { testTimeout: 60_000, disableConsoleIntercept: true },
});
