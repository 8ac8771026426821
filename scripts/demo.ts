import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startDemoOrigin } from "../src/cli/dev/demo-origin.ts";
import { start } from "../src/cli/dev/start.ts";
import { exitWith } from "../src/cli/failure.ts";
import { DEV_TOKENS } from "../src/cli/loopback.ts";
import { OWN_PATH } from "../src/paths.ts";
import { origin, PAGES_PER_SECOND, stageStorms } from "./demo-storms.ts";
import { DEMO_VARS, sendDemoTraffic } from "./demo-traffic.ts";

const TRAFFIC_MINUTES = 15;

// Each run starts with no counts, and leaves those of `npm start` alone.
const state = mkdtempSync(join(tmpdir(), "weir-demo-"));
process.once("exit", () => rmSync(state, { recursive: true, force: true, maxRetries: 5 }));

const ORIGIN = await startDemoOrigin((path) => origin.serve(path));
const { url } = await start(["--persist-to", state], {}, { ...DEMO_VARS, ORIGIN }).catch(exitWith);
console.log(`
Dashboard:   ${url}${OWN_PATH}/dashboard
Admin token: ${DEV_TOKENS.ADMIN_TOKEN}
The site:    ${url}/

The site can serve ${PAGES_PER_SECOND} pages a second, which Weir has not been told. For ${TRAFFIC_MINUTES} minutes,
storms come and go. Open the site in a private window during one, to wait in line.

A noisy visitor and a password guesser are about too. Find them on the dashboard
and ban them. Ctrl-C stops everything.
`);
const signal = AbortSignal.timeout(TRAFFIC_MINUTES * 60_000);
await Promise.all([sendDemoTraffic(url, signal), stageStorms(url, signal)]);
console.log("The traffic has ended. Weir is still running.");
