/* The types that `edge-weir` and `edge-weir/client` both export. */

export type { PolicyInput } from "../config/policy.ts";
export type { StatedRate } from "../config/rate.ts";
export type { Duration, RateShorthand, StrictPolicy } from "../config/strict-policy.ts";
export type {
  Decision as FullDecision,
  GetRateAnswer,
  JointDecision as FullJointDecision,
  KeyOverrides,
  KeyReport as FullKeyReport,
  ListOverridesAnswer,
  PauseAnswer,
  ReleaseAnswer,
  RenewAnswer,
  SetRateAnswer,
  SettleAnswer,
  TopUpAnswer,
} from "./answers.ts";
export type { ExplainAnswer, ExplainRequest } from "./explain.ts";
export type { GetConfigAnswer } from "./get-config.ts";
export type { AdminOperations as FullAdminOperations, Operations as FullOperations } from "./interfaces.ts";
export type {
  BanRequest,
  BansAnswer,
  BrakeAnswer,
  BrakeRequest,
  StatsAnswer,
  StatsRequest,
  UnbanRequest,
} from "./monitor.ts";
export type {
  AdminOperations,
  Decision,
  JointDecision,
  KeyReport,
  Operations,
  RateInput,
} from "./released.ts";
export type {
  BlockRequest,
  ChargeRequest,
  CheckAllRequest,
  CheckRequest,
  GetRateRequest,
  InspectRequest,
  KeyAndPolicyRequest,
  ListOverridesRequest,
  PauseRequest,
  SetPlanRequest,
  SetRateRequest,
  SettleRequest,
  SlotRequest,
  TopUpRequest,
  UnblockRequest,
} from "./requests.ts";
export type { ChangesAnswer, SetPolicyRequest } from "./set-policy.ts";
