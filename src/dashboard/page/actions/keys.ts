import { formatCount } from "../../../wording.ts";
import type { Config, KeyReport } from "../answers.ts";
import { isBlank } from "../find-key.ts";
import { formatRate } from "../format.ts";
import { warningOfShadow } from "../policies.ts";
import type { TypedRate } from "../rates.ts";
import type { Action, Result } from "./action.ts";

/* Changes to one key. Where `policy` may be left out, that means every policy. */

const UNUSED = "Nothing is stored for this key. If it is mistyped, this affects nobody.";

const under = (policy?: string | null) => (policy ? `under the policy ${policy}` : "under every policy");
const choiceOf = (policy?: string) => (policy ? `Only under ${policy}` : "Under every policy");
const about = (report: KeyReport) => ({
  subject: report.key,
  warning: report.warning ?? (isBlank(report) && UNUSED),
});

/** Says what still refuses the key under `policy`, after a change that was meant to let it in. */
function resultOfRelief(message: string, report: KeyReport, policy?: string | null): Result {
  const bearsOn = (entry: { policy: string | null }) => !policy || !entry.policy || entry.policy === policy;
  const spent = report.buckets.filter(({ remaining }) => remaining === 0);
  const [obstacle] = [
    ...report.blocks
      .filter(bearsOn)
      .map((one) => `${one.lockout ? "locked out" : "blocked"} ${under(one.policy)}`),
    ...(report.pauses ?? []).filter(bearsOn).map((one) => `paused ${under(one.policy)}`),
    ...spent.filter(bearsOn).map((one) => `out of permits ${under(one.policy)}`),
  ];
  return { message, warning: obstacle ? `It is still ${obstacle}.` : report.warning };
}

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
      const after = await weir.unblock({ key: report.key, policy: policy ?? undefined, only, client });
      return resultOfRelief(`The ${only} ${under(policy)} is lifted.`, after, policy);
    },
  };
}

export const reset = (report: KeyReport, policy?: string): Action => ({
  ...about(report),
  title: "Reset this key?",
  choice: choiceOf(policy),
  effect: `Its usage and blocks ${under(policy)} are forgotten. Its own rates, plan and top-ups stay.`,
  verb: "Reset",
  isDrastic: true,
  async perform(weir) {
    const after = await weir.reset({ key: report.key, policy });
    return resultOfRelief(`The key is reset ${under(policy)}.`, after, policy);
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

export const setPlan = (report: KeyReport, plan: string): Action => ({
  ...about(report),
  title: "Put this key on a plan?",
  effect: `It gets the rates of the plan ${plan}, whatever plan its requests name. What it has used carries over.`,
  verb: "Set plan",
  lasts: { suggested: "forever", replaces: report.plan },
  async perform(weir, duration) {
    const { warning } = await weir.setPlan({ key: report.key, plan, duration });
    return { message: `The key is on the plan ${plan}.`, warning };
  },
});

export const clearPlan = ({ key, anchor }: KeyReport): Action => ({
  subject: key,
  title: "Clear this key's plan?",
  effect: `It goes back to the plan that its requests name, or to each policy's own rate.${anchor ? " Its anchor is cleared too." : ""}`,
  verb: "Clear plan",
  async perform(weir) {
    const { warning } = await weir.setPlan({ key, plan: null });
    return { message: "The key's plan is cleared.", warning };
  },
});
