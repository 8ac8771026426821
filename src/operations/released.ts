import type { RateInput as FullRateInput } from "../config/rate.ts";
import type * as answers from "./answers.ts";
import type { ExplainAnswer, ExplainRequest } from "./explain.ts";
import type { GetConfigAnswer } from "./get-config.ts";
import type * as full from "./interfaces.ts";
import type { BrakeAnswer, BrakeRequest, StatsAnswer, StatsRequest } from "./monitor.ts";
import type * as requests from "./requests.ts";

/*
 * Users write test doubles of these types, and a new required field or method would stop those from compiling. So under
 * these names all that the first release lacked is optional. Weir's own methods have the full types, which fit these.
 */

type Optional<Whole, Name extends keyof Whole> = Omit<Whole, Name> & Partial<Pick<Whole, Name>>;

/** The answer to a check, from Weir or from a test double. In a `FullDecision`, `used` is always there. */
export interface Decision extends Optional<answers.Decision, "used"> {}

/** The answer to several checks that stand or fall together. Weir's own is a `FullJointDecision`. */
export interface JointDecision extends Omit<answers.JointDecision, "decisions"> {
  decisions: Decision[];
}

/** A key's state. Weir's own is a `FullKeyReport`. */
export interface KeyReport extends Omit<answers.KeyReport, "buckets"> {
  buckets: Optional<answers.KeyReport["buckets"][number], "used">[];
}

/** A rate's fields, with its period. Requests also take shorthand, and a limit on concurrency with no period. */
export interface RateInput extends Exclude<FullRateInput, string> {
  period: string | number;
}

type WithRateFields<Request> = Omit<Request, "rate"> & { rate: RateInput | null };

/** What a test double of the API token's operations must have. Weir itself has `FullOperations`. */
export interface Operations
  extends Pick<full.Operations, "settle" | "getRate">,
    Partial<Pick<full.Operations, "charge" | "release" | "renew" | "pause">> {
  check(request: requests.CheckRequest): Promise<Decision>;
  checkAll(request: requests.CheckAllRequest): Promise<JointDecision>;
  acquire(request: requests.CheckRequest, signal?: AbortSignal): Promise<Decision>;
  peek(request: requests.CheckRequest): Promise<Decision>;
  setRate(request: WithRateFields<requests.SetRateRequest>): Promise<answers.SetRateAnswer>;
}

interface ConfigWithAnyOnError
  extends Optional<Omit<GetConfigAnswer, "policies">, "allow" | "deny" | "role" | "changes"> {
  policies: (Omit<GetConfigAnswer["policies"][number], "onError"> & { onError: string })[];
}

type PoliciesStats = { policies: Optional<StatsAnswer["policies"][number], "givenBack">[] };

interface Stats
  extends Optional<
      Omit<StatsAnswer, "policies" | "series" | "topRefused">,
      "rules" | "origin" | "latencyBoundsMs" | "alerts" | "changes" | "wrongTokens" | "causes"
    >,
    PoliciesStats {
  topRefused: Optional<StatsAnswer["topRefused"][number], "causes">[];
  series: (Optional<Omit<StatsAnswer["series"][number], "policies">, "origin"> & PoliciesStats)[];
}

/** What a test double of every operation must have. Weir itself has `FullAdminOperations`. */
export interface AdminOperations
  extends Operations,
    Pick<full.AdminOperations, "ban" | "unban">,
    Partial<Pick<full.AdminOperations, "setPlan" | "topUp" | "listOverrides" | "setPolicy">> {
  block(request: requests.BlockRequest): Promise<KeyReport>;
  unblock(request: requests.KeyAndPolicyRequest): Promise<KeyReport>;
  reset(request: requests.KeyAndPolicyRequest): Promise<KeyReport>;
  inspect(request: requests.InspectRequest): Promise<KeyReport>;
  explain(request: ExplainRequest): Promise<Optional<ExplainAnswer, "outcome" | "builtIn">>;
  getConfig(request?: Record<string, never>): Promise<ConfigWithAnyOnError>;
  stats(request?: StatsRequest): Promise<Stats>;
  brake(request: WithRateFields<BrakeRequest>): Promise<BrakeAnswer>;
}
