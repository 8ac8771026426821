import { algorithmOf } from "../../algorithms/algorithms.ts";
import { ANY_HOST } from "../../by-origin.ts";
import type { Config } from "../../config/config.ts";
import { OWN_PATH, operationPath } from "../../paths.ts";
import { countsAttempts, isCounting } from "../../rules/rule.ts";
import { DEFAULT_PORT, DEV_TOKENS } from "../loopback.ts";
import { PACKAGE_FOLDER } from "../own-package.ts";
import { plainText } from "../terminal.ts";
import type { Running } from "./start.ts";

const MAX_FLOOD_REQUESTS = 500;

/** What `weir dev` prints: commands that work on the configuration in force. */
export function welcome({ url, servesWeir, config, notes }: Running): string {
  const opening = (subject: string) =>
    [`\n${subject} is running on ${url}`, ...notes.map(plainText)].join("\n");
  if (!servesWeir) return `${opening("Your Worker")}\n\nCtrl-C stops it.\n`;

  const policy = config.policies.all.at(-1)?.name ?? { name: "example", limit: 5, period: "1m" };
  const check = JSON.stringify({ policy, key: "user:42" });
  const requests = requestsToRefusal(config);
  const host = hostFlagFor(config);
  const flood = `curl -Z --no-progress-meter -o /dev/null -w '%{http_code} ' ${host}'${url}/?n=[1-${requests}]'`;
  const weir = weirCommand(url);
  return [
    opening("Weir"),
    `Send a request through the proxy:\n  curl -i ${host}${url}/`,
    requests <= MAX_FLOOD_REQUESTS && `Watch 200s turn into 429s:\n  ${flood}`,
    `Ask for a decision:\n  curl ${url}${operationPath("check")} -H 'Authorization: Bearer ${DEV_TOKENS.API_TOKEN}' -d '${check}'`,
    `See who is refused, and ban an address:\n  ${weir} stats\n  ${weir} ban 203.0.113.7 --duration 1h`,
    `Dashboard:   ${url}${OWN_PATH}/dashboard\nAdmin token: ${DEV_TOKENS.ADMIN_TOKEN}`,
    "ORIGIN=http://127.0.0.1:3000 npm start puts Weir before your own server. Ctrl-C stops it.\n",
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** A table of origins may have no entry for this machine's address, so the examples ask for one of its hosts. */
function hostFlagFor({ origins }: Config): string {
  const pattern = origins.flatMap(({ hosts }) => hosts).find((host) => host !== ANY_HOST);
  return pattern ? `-H 'Host: ${pattern.replace("*", "www")}' ` : "";
}

/** How to call the command from another terminal in this folder, so that it reaches this server. */
function weirCommand(url: string): string {
  const where = new URL(url).port === String(DEFAULT_PORT) ? "" : `WEIR_URL=${url} `;
  return where + (process.cwd() === PACKAGE_FOLDER ? "npm run -s weir --" : "npx weir");
}

/** Enough to empty the smallest bucket that counts every request, and then some. */
function requestsToRefusal({ rules }: Config): number {
  const capacities = rules.filter(isCounting).flatMap((rule) => {
    const { hosts, paths, methods, when, maxWaitMs, cost, policies } = rule;
    if (hosts || paths || methods || when || countsAttempts(rule) || maxWaitMs || cost === "response-bytes")
      return [];
    return policies
      .filter(({ shadow }) => !shadow)
      .map(({ rate }) => algorithmOf(rate).capacity(rate) / cost);
  });
  return Math.ceil(Math.min(...capacities) * 1.5) + 10;
}
