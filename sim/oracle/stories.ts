import { groupBy } from "../../src/group-by.ts";
import type { Change, Fault, History, Part, Policy, Rate, Request } from "../history.ts";

/** A guarantee that did not hold, and the requests that show it. */
export interface Violation {
  message: string;
  key: string;
  requests: Request[];
}

/** A promise that did not hold at `atMs`, and all that the key's clients did. */
export interface Finding {
  message: string;
  key: string;
  atMs: number;
  events: [atMs: number, text: string][];
}

/** One request's dealings with one policy of one key. */
export interface Use extends Part {
  request: Request;
  /** The rate that the object decided by. There is none if it did not decide. */
  rate?: Rate;
}

/** All that happened to one policy of one key. */
export interface Story {
  key: string;
  name: string;
  policy: Policy;
  /** In the order in which the requests started. */
  uses: Use[];
  changes: Change[];
  faults: Fault[];
}

export function storiesOf({ requests, policies, changes, faults }: History): Story[] {
  const stories = new Map<string, Story>();
  for (const request of requests) {
    for (const part of request.parts) {
      const { key, policy: name, client, cost, maxWaitMs, finalCost, decision } = part;
      const story = stories.get(`${name} ${key}`) ?? {
        key,
        name,
        policy: policies[name] as Policy,
        uses: [],
        changes: changes.filter((change) => change.key === key && change.policy === name),
        faults: faults.filter((fault) => fault.key === key),
      };
      stories.set(`${name} ${key}`, story);
      const rate = decision?.degraded
        ? undefined
        : story.policy.rates.find(({ limit }) => limit === decision?.limit);
      story.uses.push({ key, policy: name, client, cost, maxWaitMs, finalCost, decision, request, rate });
    }
  }
  return [...stories.values()];
}

/** Whose permits a use spends under a rate. */
export const ownerOf = ({ client = "" }: Use, { scope }: Rate) => (scope === "per-client" ? client : "");

/** Names the isolate that a use met, as far as leases and overdrafts go. It keeps them apart for each client. */
export const leaseOf = ({ request, client }: Use) => `${request.isolate} ${client}`;

/** Whether something went wrong with the key that could have touched a call made in this span. */
export function hasFault(
  { faults }: Pick<Story, "faults">,
  history: History,
  fromMs: number,
  toMs: number,
): boolean {
  return faults.some(({ atMs }) => atMs >= fromMs - history.longestCallMs && atMs <= toMs);
}

/** The latest that a change can have taken effect. */
export const settledMs = ({ startMs, endMs }: Change, history: History) =>
  endMs ?? startMs + history.longestCallMs;

export const groupsOf = <Item>(items: Item[], nameOf: (item: Item) => string) => [
  ...groupBy(items, nameOf).values(),
];
