import type { Change } from "./api.ts";

/** A change, with the words that ask for its confirmation. */
export interface Action {
  method: Change;
  body: object;
  title: string;
  /** Who or what the change applies to. */
  subject?: string;
  effect: string;
  verb: string;
  done: string;
  /** The duration that the dialog suggests. Only a change that lasts for a time has one. */
  duration?: string;
  /** Whether the change turns traffic away, or cannot be undone. */
  isDrastic?: boolean;
}

export type Propose = (action: Action) => void;

const under = (policy: string | undefined) => (policy ? `under the policy ${policy}` : "under every policy");

export const ban = (address: string): Action => ({
  method: "ban",
  body: { address },
  title: address.includes("/") ? "Ban every address in this range?" : "Ban this address?",
  subject: address,
  effect: "It gets 403 on every path of the site. This dashboard stays open to it.",
  verb: "Ban",
  done: `Banned ${address}.`,
  duration: "1h",
  isDrastic: true,
});

export const unban = (address: string): Action => ({
  method: "unban",
  body: { address },
  title: "Lift this ban?",
  subject: address,
  effect: "It may use the site again, within the rules.",
  verb: "Lift ban",
  done: `Lifted the ban on ${address}.`,
});

export const pullBrake = (limit: string): Action => ({
  method: "brake",
  body: { rate: { limit, period: "1s" } },
  title: "Limit the whole site?",
  subject: `${limit} a second`,
  effect: "All visitors share this rate, and the rest get 503. Only addresses in SETTINGS.allow are exempt.",
  verb: "Pull the brake",
  done: "The brake is on.",
  duration: "1h",
  isDrastic: true,
});

export const releaseBrake: Action = {
  method: "brake",
  body: { rate: null },
  title: "Release the brake?",
  effect: "The origin gets all the traffic that the rules allow, at once.",
  verb: "Release",
  done: "The brake is released.",
};

export const block = (key: string, policy?: string): Action => ({
  method: "block",
  body: { key, policy },
  title: "Block this key?",
  subject: key,
  effect: `It is refused ${under(policy)}.`,
  verb: "Block",
  done: "The key is blocked.",
  duration: "1h",
  isDrastic: true,
});

export const unblock = (key: string, policy?: string): Action => ({
  method: "unblock",
  body: { key, policy },
  title: "Unblock this key?",
  subject: key,
  effect: `Its blocks ${under(policy)} are lifted. Its usage stays.`,
  verb: "Unblock",
  done: "The key is unblocked.",
});

export const reset = (key: string, policy?: string): Action => ({
  method: "reset",
  body: { key, policy },
  title: "Reset this key?",
  subject: key,
  effect: `Its usage and blocks ${under(policy)} are forgotten. Stored rates stay.`,
  verb: "Reset",
  done: "The key is reset.",
  isDrastic: true,
});

export const setRate = (key: string, policy: string, limit: string, period: string): Action => ({
  method: "setRate",
  body: { key, policy, rate: { limit, period } },
  title: "Give this key its own rate?",
  subject: key,
  effect: `It gets ${limit} per ${period} ${under(policy)}. What it has used carries over.`,
  verb: "Set rate",
  done: "The rate is set.",
  duration: "forever",
});

export const clearRate = (key: string, policy: string): Action => ({
  method: "setRate",
  body: { key, policy, rate: null },
  title: "Clear this key's own rate?",
  subject: key,
  effect: `It goes back to the rate of the policy ${policy}.`,
  verb: "Clear rate",
  done: "The rate is cleared.",
});
