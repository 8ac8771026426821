import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { start } from "../src/cli/dev/start.ts";
import { exitWith } from "../src/cli/failure.ts";
import { DEV_TOKENS } from "../src/cli/loopback.ts";
import { OWN_PATH } from "../src/paths.ts";
import { DEMO_VARS, sendDemoTraffic } from "./demo-traffic.ts";

const TRAFFIC_MINUTES = 15;

// Each run starts with no counts, and leaves those of `npm start` alone.
const state = mkdtempSync(join(tmpdir(), "weir-demo-"));
process.once("exit", () => rmSync(state, { recursive: true, force: true, maxRetries: 5 }));

const { url } = await start(["--persist-to", state], {}, DEMO_VARS).catch(exitWith);
console.log(`
Dashboard:   ${url}${OWN_PATH}/dashboard
Admin token: ${DEV_TOKENS.ADMIN_TOKEN}

For ${TRAFFIC_MINUTES} minutes, steady visitors, a noisy one and a password guesser use a demo site behind Weir.
Find the noisy one and ban it, or pull the brake. Ctrl-C stops everything.
`);
await sendDemoTraffic(url, AbortSignal.timeout(TRAFFIC_MINUTES * 60_000));
console.log("The traffic has ended. Weir is still running.");
