import type * as v from "valibot";
import { operationPath } from "../http/paths.ts";
import * as answers from "../limiter/answers.ts";
import * as requests from "../limiter/requests.ts";
import * as monitor from "../monitor/schemas.ts";
import { getConfigAnswer, getConfigRequest } from "./describe-config.ts";
import { explainAnswer, explainRequest } from "./explain.ts";
import type { AdminOperations } from "./service.ts";

export type Role = "api" | "admin";

interface Entry {
  role: Role;
  summary: string;
  request: v.GenericSchema;
  answer: v.GenericSchema;
}

const entry =
  (role: Role) =>
  (summary: string, request: v.GenericSchema, answer: v.GenericSchema): Entry => ({
    role,
    summary,
    request,
    answer,
  });
const [api, admin] = [entry("api"), entry("admin")];

/** Every operation. The JSON routes and the OpenAPI document are both made from this. */
const ENTRIES: Record<keyof AdminOperations, Entry> = {
  check: api("Decide at once", requests.checkRequest, answers.decision),
  checkAll: api("Decide several checks, all or nothing", requests.checkAllRequest, answers.jointDecision),
  acquire: api("Answer once the permits are due", requests.acquireRequest, answers.decision),
  peek: api("Ask without spending", requests.checkRequest, answers.decision),
  settle: api("Correct a check to its true cost", requests.settleRequest, answers.settleAnswer),
  setRate: api("Store a rate for one key", requests.setRateRequest, answers.setRateAnswer),
  getRate: api("Read the rate in force", requests.getRateRequest, answers.getRateAnswer),

  block: admin("Refuse a key for a time", requests.blockRequest, answers.keyReport),
  unblock: admin("Lift a key's blocks", requests.keyAndPolicyRequest, answers.keyReport),
  reset: admin("Forget a key's usage and blocks", requests.keyAndPolicyRequest, answers.keyReport),
  inspect: admin("Read a key's state", requests.inspectRequest, answers.keyReport),
  explain: admin("Try a request against the rules", explainRequest, explainAnswer),
  getConfig: admin("Read the policies and rules", getConfigRequest, getConfigAnswer),
  stats: admin("Read recent traffic", monitor.statsRequest, monitor.statsAnswer),
  ban: admin("Turn an address away", monitor.banRequest, monitor.bansAnswer),
  unban: admin("Lift a ban", monitor.unbanRequest, monitor.bansAnswer),
  brake: admin("Limit all proxied traffic", monitor.brakeRequest, monitor.brakeAnswer),
};

export const CATALOG = Object.entries(ENTRIES).map(([method, entry]) => ({
  ...entry,
  method: method as keyof AdminOperations,
  path: operationPath(method),
}));
