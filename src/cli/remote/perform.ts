import * as v from "valibot";
import { createClient } from "../../client/client.ts";
import { WeirError } from "../../error.ts";
import type { Decision, JointDecision } from "../../operations/answers.ts";
import { statsAnswer, statsRequest } from "../../operations/monitor.ts";
import type { ListUsageAnswer } from "../../operations/public-types.ts";
import { type Method, OPERATIONS } from "../../operations/table.ts";
import { listUsageAnswer } from "../../operations/usage.ts";
import { usageCsv } from "../../operations/usage-csv.ts";
import { EXIT_CODES } from "../failure.ts";
import type { CommonOptions } from "../options.ts";
import { jsonText } from "../terminal.ts";
import { formatDecision, formatJointDecision } from "./decision.ts";
import { formatOutline } from "./outline.ts";
import { formatStats } from "./stats.ts";
import { readTarget, type Target } from "./target.ts";

/** With these the request never left this machine, so it certainly had no effect. */
const NO_CONNECTION = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH"];

/** Sends one operation to a running Weir, and prints its answer. */
export async function perform(
  method: Method,
  request: object,
  { config, json, csv }: CommonOptions & { csv?: boolean },
): Promise<void> {
  const target = readTarget();
  if (config !== undefined && target.isDefaultUrl)
    console.error(`This goes to ${target.url}, since only WEIR_URL says where, and --config does not.`);
  const sending = method === "listUsage" ? listAllUsage(request, target) : send(method, request, target);
  const answer = await sending.catch((error) => {
    throw error instanceof WeirError ? new Error(explain(error, target)) : error;
  });
  if (json) console.log(jsonText(answer));
  if (!v.is(OPERATIONS[method].answer, answer)) {
    const cause =
      "The answer is not what this version of Weir gives. Is WEIR_URL another server, or another version?";
    throw new Error(json ? cause : `${cause} Add --json to see it.`);
  }
  if (csv) process.stdout.write(usageCsv((answer as ListUsageAnswer).keys));
  else if (!json) console.log(formatAnswer(method, request, answer));
  if ("allowed" in answer && !answer.allowed) process.exitCode = EXIT_CODES.refused;
}

async function send(method: Method, request: object, { url, token }: Target): Promise<object> {
  return createClient({ url, token })[method](request as never);
}

/** Nothing is printed until the last page is in, so that a failure cannot leave a bill that looks whole. */
async function listAllUsage(request: object, target: Target): Promise<object> {
  const keys: ListUsageAnswer["keys"] = [];
  for (let page = request; ; ) {
    const answer = await send("listUsage", page, target);
    if (!v.is(listUsageAnswer, answer)) return answer;
    keys.push(...answer.keys);
    if (answer.cursor === null) return { keys, cursor: null };
    page = { ...request, cursor: answer.cursor };
  }
}

/** Most answers are laid out by their shape alone, so a new operation needs nothing here. */
function formatAnswer(method: Method, request: object, answer: object): string {
  // Parsing fills in the counts that the last release does not keep.
  if (method === "stats")
    return formatStats(v.parse(statsAnswer, answer), v.parse(statsRequest, request).duration);
  if (method === "checkAll") return formatJointDecision(answer as JointDecision);
  return "allowed" in answer ? formatDecision(answer as Decision) : formatOutline(answer);
}

/** The client's errors speak of its options and of headers. Here the reader has set two variables instead. */
function explain({ status, message, cause }: WeirError, target: Target): string {
  if (status === 500 && /^(url|token):/.test(message))
    return message.replace(/^\w+/, (option) => `WEIR_${option.toUpperCase()}`);
  const { origin } = new URL(target.url);
  const secrets = message.match(/\b[A-Z]+_TOKEN\b/g)?.join(" or ");
  if (status === 401 && target.isDefaultToken)
    return `${origin} does not take the token of "weir dev". Set WEIR_TOKEN to its ${secrets}.`;
  if (status === 401)
    return `${origin} does not know the token in WEIR_TOKEN. Set it to that Weir's ${secrets}.`;
  if (status === 403 && message.startsWith("Authorization:"))
    return `The token in WEIR_TOKEN does not open this operation, which needs ${secrets}.`;

  const failure = (cause as { cause?: NodeJS.ErrnoException } | undefined)?.cause;
  if (!failure) return message;
  if (!NO_CONNECTION.includes(failure.code ?? "")) return `${message} (${failure.code ?? failure.message})`;
  const remedy = target.isDefaultUrl
    ? 'Start Weir with "npm start", or set WEIR_URL and WEIR_TOKEN for one that runs elsewhere.'
    : "Is WEIR_URL right, and is Weir running there?";
  return `Nothing answers at ${origin} (${failure.code}). ${remedy}`;
}
