import type { Stats } from "../answers.ts";
import type { Action } from "./action.ts";

export const pullBrake = (limit: string, brake: Stats["brake"] | undefined): Action => ({
  title: brake ? "Change the brake's rate?" : "Limit the whole site?",
  subject: `${limit} a second`,
  effect:
    "All visitors share this rate, and the rest get 503. Only SETTINGS.allow and rules that allow are exempt.",
  verb: brake ? "Change the brake" : "Pull the brake",
  lasts: { suggested: "1h", replaces: brake },
  isDrastic: true,
  async perform(weir, duration) {
    await weir.brake({ rate: { limit, period: "1s" }, duration });
    return { message: `The brake is on, at ${limit} a second.` };
  },
});

export const releaseBrake: Action = {
  title: "Release the brake?",
  effect: "The origin gets all the traffic that the rules allow, at once.",
  verb: "Release",
  async perform(weir) {
    await weir.brake({ rate: null });
    return { message: "The brake is released." };
  },
};
