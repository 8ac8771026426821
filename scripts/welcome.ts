import { algorithmOf } from "../src/algorithms/algorithms.ts";
import type { Config } from "../src/config/config.ts";
import { OWN_PATH, operationPath } from "../src/paths.ts";
import { countsAttempts } from "../src/rules/attempts.ts";
import { isCounting } from "../src/rules/rule.ts";
import type { DevStack } from "./dev-stack.ts";

const MAX_FLOOD_REQUESTS = 500;

/** What `npm start` prints: commands that work on the configuration in force. */
export function welcome({ url, apiToken, adminToken, config, notes }: DevStack): string {
  const policy = config.policies.all.at(-1)?.name ?? { name: "example", limit: 5, period: "1m" };
  const check = JSON.stringify({ policy, key: "user:42" });
  const requests = requestsToRefusal(config);
  const flood = `curl -Z --no-progress-meter -o /dev/null -w '%{http_code} ' '${url}/?n=[1-${requests}]'`;
  return [
    `\nWeir is running on ${url}\n${notes.join("\n")}`,
    `Send a request through the proxy:\n  curl -i ${url}/`,
    requests <= MAX_FLOOD_REQUESTS && `Watch 200s turn into 429s:\n  ${flood}`,
    `Ask for a decision:\n  curl ${url}${operationPath("check")} -H 'Authorization: Bearer ${apiToken}' -d '${check}'`,
    `Dashboard:   ${url}${OWN_PATH}/dashboard\nAdmin token: ${adminToken}`,
    "ORIGIN=http://127.0.0.1:3000 npm start puts Weir before your own server. Ctrl-C stops it.\n",
  ]
    .filter(Boolean)
    .join("\n\n");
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
