import { formatCount, formatLimit } from "../../../wording.ts";
import type { Config, PolicyChange } from "../answers.ts";
import { formatRate } from "../format.ts";
import type { TypedRate } from "../rates.ts";
import type { Action } from "./action.ts";

type Policy = Config["policies"][number];

/** The action that leaves a policy at this rate and in this mode. It throws if there is nothing to do. */
export function changePolicy(
  policy: Policy,
  rate: TypedRate,
  shadow: boolean,
  listed?: PolicyChange,
): Action {
  const earlier = listed?.fault ? undefined : listed;
  const configured = { ...policy.rate, shadow: policy.shadow, burst: undefined };
  const now = { ...configured, ...earlier?.change };
  const typed = { period: now.period, burst: undefined, ...rate, shadow };
  // Only what differs from the policy in force is sent, so the rest keeps its end. What is as configured again is ended.
  const differences = (["limit", "period", "burst", "shadow"] as const)
    .filter((field) => typed[field] !== now[field])
    .map((field) => [field, typed[field] === configured[field] ? null : typed[field]]);
  // With no difference, the one thing left to change is the end.
  const change = differences.length > 0 ? Object.fromEntries(differences) : earlier?.change;
  if (Object.values({ ...earlier?.change, ...change }).every((value) => value === null)) {
    if (listed) return endChange(listed);
    throw new Error("That is what the policy has already.");
  }

  const pace = rate.period ? `per ${rate.period}` : "at once";
  const burst = rate.burst ? `, with a burst of ${formatCount(rate.burst)}` : "";
  const mode = shadow
    ? "In shadow mode it refuses nobody: blocks under it stop refusing too, while bans hold."
    : now.shadow
      ? "It leaves shadow mode, and refuses."
      : "";
  const span =
    earlier && differences.length > 0
      ? `A duration applies only to the ${Object.keys(change).join(" and the ")}.`
      : "";
  return {
    title: "Change this policy for everybody?",
    subject: policy.name,
    effect: `It allows ${formatCount(rate.limit)} ${pace}${burst}, and is configured as ${formatLimit(policy.rate)}. ${mode} Usage carries over, and a key's own rate stays. ${span}`,
    verb: "Change policy",
    lasts: { suggested: "1d", replaces: earlier, isKeptByWeir: true },
    async perform(weir, duration) {
      const { changes } = await weir.setPolicy({
        policy: policy.name,
        change,
        duration: duration || undefined,
      });
      const made = changes.find((one) => one.policy === policy.name);
      return {
        message: made ? `${policy.name} is now ${formatChange(made)}.` : "The change has ended already.",
      };
    },
  };
}

export const formatChange = ({ rate, shadow }: PolicyChange) =>
  `${rate && formatRate(rate)}${shadow ? ", in shadow mode" : ""}`;

export const endChange = ({ policy }: PolicyChange): Action => ({
  title: "End this change?",
  subject: policy,
  effect: "Everybody is back under the policy as it is configured. Usage carries over.",
  verb: "End change",
  async perform(weir) {
    await weir.setPolicy({ policy, change: null });
    return { message: `${policy} is as configured again.` };
  },
});
