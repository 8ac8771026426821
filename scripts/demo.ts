import { serve } from "../src/cli/dev/serve.ts";
import { report } from "../src/cli/failure.ts";
import { OWN_PATH } from "../src/paths.ts";
import { DEMO_VARS, sendDemoTraffic } from "./demo-traffic.ts";

const TRAFFIC_MINUTES = 15;

await serve({ vars: DEMO_VARS }, ({ url, adminToken }) => {
  console.log(`
Dashboard:   ${url}${OWN_PATH}/dashboard
Admin token: ${adminToken}

For ${TRAFFIC_MINUTES} minutes, steady visitors, a noisy client and a password guesser use a demo site behind Weir.
Find the noisy one and ban it, or pull the brake. Ctrl-C stops everything.
`);
  sendDemoTraffic(url, AbortSignal.timeout(TRAFFIC_MINUTES * 60_000)).then(() =>
    console.log("The traffic has ended. Weir is still running."),
  );
}).catch((error) => {
  report(error);
  // The traffic would go on for minutes.
  process.exit(1);
});
