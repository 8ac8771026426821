import { isBlank, under, warningOfOwnRates } from "../../../operations/key-report.ts";
import { formatCount } from "../../../wording.ts";
import type { Config, KeyReport } from "../answers.ts";
import { formatRate } from "../format.ts";
import { policyInForce, warningOfShadow } from "../policies.ts";
import type { TypedRate } from "../rates.ts";
import type { Action } from "./action.ts";

/* Changes to one key. Where `policy` may be left out, that means every policy. */

const UNUSED = "Nothing is stored for this key. If it is mistyped, this affects nobody.";

const choiceOf = (policy?: string) => (policy ? `Only under ${policy}` : "Under every policy");
const about = (report: KeyReport) => ({
  subject: report.key,
  warning: report.warning ?? (isBlank(report) && UNUSED),
});

export function block(report: KeyReport, config: Config, policy?: string): Action {
  const inVain = warningOfShadow(config, policy);
  const warning = [report.warning, inVain].filter(Boolean).join(" ");
  return {
    ...about(report),
    title: "Block this key?",
    choice: choiceOf(policy),
    effect: `It is ${inVain ? "blocked" : "refused"} ${under(policy)}.`,
    ...(warning && { warning }),
    verb: "Block",
    lasts: {
      suggested: "1h",
      replaces: report.blocks.find((one) => !one.lockout && one.policy === (policy ?? null)),
    },
    isDrastic: true,
    async perform(weir, duration) {
      await weir.block({ key: report.key, policy, duration });
      return { message: `The key is blocked ${under(policy)}.`, warning };
    },
  };
}

const LIFTS = {
  block: "Its usage and its other blocks stay.",
  lockout: "The attempts that led to it are forgotten, so that the next one gets in.",
  pause: "Callers may go ahead again.",
};

export function lift(
  report: KeyReport,
  only: keyof typeof LIFTS,
  { policy, client }: { policy: string | null; client?: string },
): Action {
  return {
    subject: report.key,
    title: `Lift this ${only}?`,
    effect: `The ${only} ${under(policy)} ends. ${LIFTS[only]}`,
    verb: `Lift ${only}`,
    async perform(weir) {
      const { warning } = await weir.unblock({ key: report.key, policy: policy ?? undefined, only, client });
      return { message: `The ${only} ${under(policy)} is lifted.`, warning };
    },
  };
}

/** `cause` is why the key is refused there, if it is. */
export const reset = (report: KeyReport, policy?: string, cause?: string): Action => ({
  ...about(report),
  title: "Reset this key?",
  choice: cause ? `${choiceOf(policy)}, where it is ${cause}` : choiceOf(policy),
  effect: `Its usage and blocks ${under(policy)} are forgotten. Its own rates, plan and top-ups stay.`,
  verb: "Reset",
  isDrastic: true,
  async perform(weir) {
    const { warning } = await weir.reset({ key: report.key, policy });
    return { message: `The key is reset ${under(policy)}.`, warning };
  },
});

export function setRate(report: KeyReport, policy: string, rate: TypedRate): Action {
  const pace = rate.period ? `per ${rate.period}` : "at once";
  const burst = rate.burst ? `, with a burst of ${formatCount(rate.burst)},` : "";
  return {
    ...about(report),
    title: "Give this key its own rate?",
    effect: `It gets ${formatCount(rate.limit)} ${pace}${burst} ${under(policy)}. What it has used carries over.`,
    verb: "Set rate",
    lasts: { suggested: "forever", replaces: report.rates.find((one) => one.policy === policy) },
    async perform(weir, duration) {
      const answer = await weir.setRate({ key: report.key, policy, rate, duration });
      const message = `The key has ${answer.rate && formatRate(answer.rate)}, ${under(policy)}.`;
      return { message, warning: answer.warning ?? report.warning };
    },
  };
}

export const clearRate = ({ key }: KeyReport, policy: string): Action => ({
  subject: key,
  title: "Clear this key's own rate?",
  effect: `It goes back to the rate of the policy ${policy}, or of its plan.`,
  verb: "Clear rate",
  async perform(weir) {
    const { warning } = await weir.setRate({ key, policy, rate: null });
    return { message: "The key's own rate is cleared.", warning };
  },
});

export function setPlan(report: KeyReport, config: Config, plan: string): Action {
  const inVain = warningOfOwnRates(report, (name) => policyInForce(config, name));
  const rates = `the rates of the plan ${plan}${inVain ? " where it has no rate of its own" : ""}`;
  return {
    ...about(report),
    title: "Put this key on a plan?",
    effect: `It gets ${rates}, whatever plan its requests name. What it has used carries over.`,
    ...(inVain && { warning: inVain }),
    verb: "Set plan",
    lasts: { suggested: "forever", replaces: report.plan },
    async perform(weir, duration) {
      const { warning } = await weir.setPlan({ key: report.key, plan, duration });
      return { message: `The key is on the plan ${plan}.`, warning };
    },
  };
}

const WITHOUT = {
  plan: "It goes back to the plan that its requests name, or to each policy's own rate. Its anchor stays.",
  anchor:
    "Its windows count from the anchor that its requests name, or from each policy's own. Its plan stays.",
};

/** Clears a plan or an anchor. One that has an end may have interrupted another, which then comes back. */
export function clear(report: KeyReport, field: keyof typeof WITHOUT): Action {
  const after = report[field]?.after;
  return {
    subject: report.key,
    title: `Clear this key's ${field}?`,
    effect: after ? `It goes back to the ${field} ${after}, which this one interrupted.` : WITHOUT[field],
    verb: `Clear ${field}`,
    async perform(weir) {
      const answer = await weir.setPlan({ key: report.key, [field]: null });
      const left = field === "plan" ? answer.plan?.name : answer.anchor?.from;
      const message = left ? `The key's ${field} is ${left} again.` : `The key's ${field} is cleared.`;
      return { message, warning: answer.warning };
    },
  };
}
