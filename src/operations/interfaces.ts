import type {
  Decision,
  GetRateAnswer,
  JointDecision,
  KeyReport,
  SetRateAnswer,
  SettleAnswer,
} from "./answers.ts";
import type { ExplainAnswer, ExplainRequest } from "./explain.ts";
import type { GetConfigAnswer } from "./get-config.ts";
import type {
  BanRequest,
  BansAnswer,
  BrakeAnswer,
  BrakeRequest,
  StatsAnswer,
  StatsRequest,
  UnbanRequest,
} from "./monitor.ts";
import type {
  BlockRequest,
  CheckAllRequest,
  CheckRequest,
  GetRateRequest,
  InspectRequest,
  KeyAndPolicyRequest,
  SetRateRequest,
  SettleRequest,
} from "./requests.ts";

/** What the API token opens. Each method validates its request, and throws a `WeirError` when it fails. */
export interface Operations {
  /** Decides at once. A grant with `waitMs` above 0 is a reservation, and the caller waits that long. */
  check(request: CheckRequest): Promise<Decision>;
  /** Several checks, all or nothing. */
  checkAll(request: CheckAllRequest): Promise<JointDecision>;
  /** Resolves once the permits are due. An abort gives them back. */
  acquire(request: CheckRequest, signal?: AbortSignal): Promise<Decision>;
  /** Whether `check` would grant. Spends and stores nothing. */
  peek(request: CheckRequest): Promise<Decision>;
  /** Corrects the check that had this `id` to its true cost, once. */
  settle(request: SettleRequest): Promise<SettleAnswer>;
  /** Stores a rate for one key, which wins over the policy's. */
  setRate(request: SetRateRequest): Promise<SetRateAnswer>;
  /** The rate in force for one key. */
  getRate(request: GetRateRequest): Promise<GetRateAnswer>;
}

/** What the admin token also opens, for one key. */
export interface KeyAdminOperations {
  block(request: BlockRequest): Promise<KeyReport>;
  unblock(request: KeyAndPolicyRequest): Promise<KeyReport>;
  /** Forgets usage and blocks. Stored rates stay. */
  reset(request: KeyAndPolicyRequest): Promise<KeyReport>;
  inspect(request: InspectRequest): Promise<KeyReport>;
}

export interface MonitorOperations {
  /** Recent traffic, approximately. */
  stats(request?: StatsRequest): Promise<StatsAnswer>;
  ban(request: BanRequest): Promise<BansAnswer>;
  unban(request: UnbanRequest): Promise<BansAnswer>;
  /** One limit on all proxied traffic. A `null` rate releases it. */
  brake(request: BrakeRequest): Promise<BrakeAnswer>;
}

/** Everything that the admin token opens. */
export interface AdminOperations extends Operations, KeyAdminOperations, MonitorOperations {
  explain(request: ExplainRequest): Promise<ExplainAnswer>;
  /** The policies and rules in force. */
  getConfig(request?: Record<string, never>): Promise<GetConfigAnswer>;
}
