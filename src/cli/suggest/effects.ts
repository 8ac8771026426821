import { type Config, parseConfig } from "../../config/config.ts";
import { TopList } from "../../monitor/top-list.ts";
import type { Logs } from "../logs/read-logs.ts";
import { type Outcome, Replayer } from "../replay/replayer.ts";
import type { People } from "./people.ts";
import { type Proposal, varsOf } from "./proposal.ts";
import { detached, makeRoom, NameSet } from "./tallies.ts";

const LISTED = 10;
const TRACKED = { addresses: 10_000, statuses: 20 };

/** Replays the log under the proposals, and tells what each would do by itself. */
export async function effectsOf(proposals: Proposal[], logs: Logs, { settings }: Config, people: People) {
  // A reader may keep only some of the proposals. In shadow, none hides a request from another. Few logs have the
  // headers that `unless` asks for, so an effect judges that for itself.
  const onTrial = proposals.map(({ policy, rule, ...rest }) => ({
    ...rest,
    policy: policy && { ...policy, shadow: true },
    rule: { ...rule, unless: undefined },
  }));
  const effects = proposals.map(() => new Effect(people));
  const replayer = new Replayer({ rules: parseConfig(varsOf(onTrial)).rules, settings }, (outcome) => {
    const { route, grants } = outcome;
    for (const { rule } of route.matches) if (rule.priority) effects[rule.index]?.rank(outcome);
    for (const { rules, check } of route.limits)
      for (const { index } of rules)
        effects[index]?.limit(outcome, Boolean(grants.byCheck.get(check)?.reason));
  });
  await replayer.replay(logs.batches);
  return proposals.map((proposal, at) => ({ ...proposal, ...(effects[at] as Effect).report() }));
}

/** What one proposal does to the requests that it matches. It may refuse them, or put them last. */
class Effect {
  readonly #people: People;
  readonly #counts = { requests: 0, refused: 0, refusedOfEditors: 0, last: 0, lastOfReaders: 0 };
  /** The addresses that it has done either to. */
  #addresses: NameSet | undefined;
  readonly #refused = new Map<string, { refused: number; statuses: TopList; userAgent: string | null }>();

  constructor(people: People) {
    this.#people = people;
  }

  limit({ entry, route }: Outcome, isRefused: boolean): void {
    const { group } = route.visitor;
    this.#counts.requests++;
    if (!isRefused) return;
    this.#counts.refused++;
    if (this.#people.editors.has(group)) this.#counts.refusedOfEditors++;
    this.#note(group);
    let known = this.#refused.get(group);
    if (!known) {
      makeRoom(this.#refused, TRACKED.addresses, ({ refused }) => refused);
      const userAgent = detached(entry.headers.get("user-agent") ?? "") || null;
      known = { refused: 0, statuses: new TopList(TRACKED.statuses), userAgent };
      this.#refused.set(detached(group), known);
    }
    known.refused++;
    if (entry.status !== undefined) known.statuses.add(String(entry.status));
  }

  rank({ entry: { headers }, route }: Outcome): void {
    const { group } = route.visitor;
    this.#counts.requests++;
    if (this.#people.editors.has(group) || headers.get("cookie") || headers.get("authorization")) return;
    this.#counts.last++;
    if (this.#people.readers.has(group)) this.#counts.lastOfReaders++;
    this.#note(group);
  }

  #note(address: string): void {
    this.#addresses ??= new NameSet();
    this.#addresses.add(address);
  }

  report() {
    const ranking = [...this.#refused].sort(([, a], [, b]) => b.refused - a.refused);
    const topRefused = ranking.slice(0, LISTED).map(([address, { refused, statuses, userAgent }]) => {
      // The status that most of these requests had in the log helps to tell an attack from a site's own calls.
      return { address, refused, status: statuses.top(1)[0]?.[0] ?? null, userAgent };
    });
    const addresses = this.#addresses?.size ?? 0;
    const [refusedAddresses, lastAddresses] = this.#counts.refused > 0 ? [addresses, 0] : [0, addresses];
    return { ...this.#counts, refusedAddresses, lastAddresses, topRefused };
  }
}
