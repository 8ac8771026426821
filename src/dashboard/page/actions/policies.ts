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
  earlier?: PolicyChange,
): Action {
  // A change replaces an earlier one, so it repeats what that one said and the form has no field for. Whatever it leaves
  // out goes on following the configuration.
  const {
    limit: _limit,
    period: _period,
    burst: _burst,
    shadow: _shadow,
    ...kept
  } = earlier && !earlier.fault ? earlier.change : {};
  const change = {
    ...kept,
    ...(rate.limit !== policy.rate.limit && { limit: rate.limit }),
    ...(rate.period && rate.period !== policy.rate.period && { period: rate.period }),
    ...(rate.burst && { burst: rate.burst }),
    ...(shadow !== policy.shadow && { shadow }),
  };
  if (Object.keys(change).length === 0) {
    if (earlier) return endChange(earlier);
    throw new Error("That is what the policy has already.");
  }

  const pace = rate.period ? `per ${rate.period}` : "at once";
  const burst = rate.burst ? `, with a burst of ${formatCount(rate.burst)}` : "";
  const mode = shadow
    ? "In shadow mode it refuses nobody: blocks under it stop refusing too, while bans hold."
    : policy.shadow
      ? "It leaves shadow mode, and refuses."
      : "";
  return {
    title: "Change this policy for everybody?",
    subject: policy.name,
    effect: `It allows ${formatCount(rate.limit)} ${pace}${burst}, and is configured as ${formatLimit(policy.rate)}. ${mode} Usage carries over, and a key's own rate stays.`,
    verb: "Change policy",
    lasts: { suggested: "1d", replaces: earlier },
    async perform(weir, duration) {
      const { changes } = await weir.setPolicy({ policy: policy.name, change, duration });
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
