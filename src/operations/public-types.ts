import type { RateInput as RateOrShorthand } from "../config/rate.ts";
import type { AnswerOf, RequestOf } from "./interfaces.ts";

/* The types that `edge-weir` and `edge-weir/client` both export. */

export type { PolicyInput } from "../config/policy.ts";
export type { StatedRate } from "../config/rate.ts";
export type { Duration, RateShorthand, StrictPolicy } from "../config/strict-policy.ts";
export type { Decision, JointDecision, KeyOverrides, KeyReport } from "./answers.ts";
export type { ExplainAnswer, ExplainRequest } from "./explain.ts";
export type { GetConfigAnswer } from "./get-config.ts";
export type { AdminOperations, Operations } from "./interfaces.ts";
export type { BansAnswer, BrakeAnswer, StatsAnswer, StatsRequest } from "./monitor.ts";
export type { ChangesAnswer } from "./set-policy.ts";
export type { KeyUsage, UsageWindow } from "./usage.ts";

/** A rate's fields, with its period. Requests also take shorthand, and a limit on concurrency with no period. */
export interface RateInput extends Exclude<RateOrShorthand, string> {
  period: string | number;
}

export type BanRequest = RequestOf<"ban">;
export type BlockRequest = RequestOf<"block">;
export type BrakeRequest = RequestOf<"brake">;
export type ChargeRequest = RequestOf<"charge">;
export type CheckRequest = RequestOf<"check">;
export type CheckAllRequest = RequestOf<"checkAll">;
export type GetRateRequest = RequestOf<"getRate">;
export type InspectRequest = RequestOf<"inspect">;
export type KeyAndPolicyRequest = RequestOf<"reset">;
export type ListOverridesRequest = RequestOf<"listOverrides">;
export type ListUsageRequest = RequestOf<"listUsage">;
export type PauseRequest = RequestOf<"pause">;
export type RevokeTopUpRequest = RequestOf<"revokeTopUp">;
export type SetPlanRequest = RequestOf<"setPlan">;
export type SetPolicyRequest = RequestOf<"setPolicy">;
export type SetRateRequest = RequestOf<"setRate">;
export type SettleRequest = RequestOf<"settle">;
export type SlotRequest = RequestOf<"release">;
export type TopUpRequest = RequestOf<"topUp">;
export type UnbanRequest = RequestOf<"unban">;
export type UnblockRequest = RequestOf<"unblock">;
export type UsageRequest = RequestOf<"usage">;

export type GetRateAnswer = AnswerOf<"getRate">;
export type ListOverridesAnswer = AnswerOf<"listOverrides">;
export type ListUsageAnswer = AnswerOf<"listUsage">;
export type PauseAnswer = AnswerOf<"pause">;
export type ReleaseAnswer = AnswerOf<"release">;
export type RenewAnswer = AnswerOf<"renew">;
export type RevokeTopUpAnswer = AnswerOf<"revokeTopUp">;
export type SetRateAnswer = AnswerOf<"setRate">;
export type SettleAnswer = AnswerOf<"settle">;
export type TopUpAnswer = AnswerOf<"topUp">;
export type UsageAnswer = AnswerOf<"usage">;
