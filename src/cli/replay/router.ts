import { goesByHost } from "../../rules/origins.ts";
import { parseUrl, type Route, routeOf, type Site } from "../../rules/route.ts";
import type { CountingRule, Rule } from "../../rules/rule.ts";
import { type RequestHeaders, spelledPeerOf, type Visitor, visitorOf } from "../../rules/visitor.ts";
import type { LogEntry } from "../logs/entry.ts";
import { Lately } from "./lately.ts";
import { requestOf } from "./logged-request.ts";
import { HOST, type Need, needsOf, needsOfCondition } from "./needs.ts";

/** Takes the place of a rule that cannot be judged. It limits nothing, and shows in a route where the rule might apply. */
export interface StandIn extends CountingRule {
  lacking: string[];
}

export const isStandIn = (rule: Rule): rule is StandIn => "lacking" in rule;

/** Bans and the brake are set on a running Weir, so a replay has none. */
const NO_CONTROLS = {};

/** Makes the proxy's route for each entry, with the rules that the entry says enough for. */
export class Router {
  readonly #site: Site;
  /** Every need of any rule, once. */
  readonly #needs: Need[];
  readonly #headerNames: string[];
  /** A log's entries mostly lack the same things, so there are few of these. They are found by what is lacking. */
  readonly #sites = new Map<string, Site>();
  readonly #urls = new Lately<{ host?: string; url?: URL }>();
  readonly #visitors = new Lately<Visitor>();

  constructor(site: Site) {
    this.#site = site;
    const needs = [...site.rules.flatMap(needsOf), ...(goesByHost(site.origins ?? []) ? [HOST] : [])];
    this.#needs = [...new Map(needs.map((need) => [need.label, need])).values()];
    this.#headerNames = [...new Set(this.#needs.flatMap(({ headerName }) => headerName ?? []))];
  }

  routeOf(entry: LogEntry, shardPick: number): Route | Promise<Route> {
    const facts = requestOf(entry, this.#headerNames);
    const { host, target } = entry;
    const known = this.#urls.get(target);
    const { url } =
      known && known.host === host ? known : this.#urls.put(target, { host, url: parseUrl(facts.url) });
    const visitor = this.#visitorOf(facts.headers);
    return routeOf(facts, this.#siteFor(entry), { controls: NO_CONTROLS, shardPick, url, visitor });
  }

  #visitorOf(headers: RequestHeaders): Visitor {
    const { settings } = this.#site;
    const peer = spelledPeerOf(headers);
    const hops = settings.trustedProxy ? `${peer} ${headers.get(settings.trustedProxy.header) ?? ""}` : peer;
    return this.#visitors.get(hops) ?? this.#visitors.put(hops, visitorOf(headers, settings));
  }

  #siteFor(entry: LogEntry): Site {
    let lacking = "";
    for (const need of this.#needs) lacking += need.isMetBy(entry) ? "+" : "-";
    let site = this.#sites.get(lacking);
    if (!site) {
      site = { ...this.#site, rules: this.#site.rules.map((rule) => judgeable(rule, entry)) };
      // A request whose host was not logged did reach some origin, so it gets no 404.
      if (!HOST.isMetBy(entry) && goesByHost(site.origins ?? [])) site.origins = [];
      this.#sites.set(lacking, site);
    }
    return site;
  }
}

function judgeable(rule: Rule, entry: LogEntry): Rule | StandIn {
  const lacking = needsOf(rule).flatMap(({ label, isMetBy }) => (isMetBy(entry) ? [] : label));
  if (lacking.length === 0) return rule;
  const { index, name, hosts, methods, paths, exceptPaths, when } = rule;
  return {
    index,
    name,
    hosts: entry.host === undefined ? undefined : hosts,
    methods,
    paths,
    exceptPaths,
    when: when?.flatMap(needsOfCondition).every(({ isMetBy }) => isMetBy(entry)) ? when : undefined,
    action: "count",
    policies: [],
    keySources: [{ kind: "global" }],
    onMissingKey: "skip",
    cost: 0,
    maxWaitMs: 0,
    shards: 1,
    lacking: [...new Set(lacking)],
  };
}
