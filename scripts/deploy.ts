import { once } from "node:events";
import { isCounting, readsTokens } from "../src/rules/rule.ts";
import { exitOnSignal, exitWith } from "./exit.ts";
import { readProject } from "./project.ts";
import { spawnWrangler } from "./wrangler.ts";

const args = process.argv.slice(2);

try {
  const { config } = readProject("deploy", args);
  if (!config.origin) console.log("No ORIGIN is configured, so this Worker will serve only its API.");
  else if (!config.origin.baseUrl && !config.origin.binding)
    console.log('ORIGIN = "zone" works only on a route.');
  if (config.rules.filter(isCounting).some(readsTokens) && !config.settings.jwt?.jwksUrl)
    console.log(
      'A rule reads tokens, so this Worker answers 500 until "npx wrangler secret put JWT_SECRET".',
    );
} catch (error) {
  exitWith(error as Error);
}

const wrangler = spawnWrangler(["deploy", ...args]);
const exited = once(wrangler, "exit");
exitOnSignal(() => {
  wrangler.kill();
  return exited;
});
const [exitCode] = await exited;
process.exitCode = wrangler.killed ? 1 : (exitCode ?? 1);
