import type { KeySourceText } from "../rules/key-sources.ts";
import type { Duration } from "./strict-policy.ts";

/* Rules as types that refuse what the parser would. They take one spelling of each word, where it takes many. */

type OneOrMany<Item> = Item | readonly Item[];

type Claim = `jwt:${string}`;
type Status = number | `${1 | 2 | 3 | 4 | 5}xx`;

/** What is wanted of each name: a value, one of several, or `true` or `false` for whether it is there at all. */
type Expectations = Record<string, OneOrMany<string | number | boolean>>;

export interface StrictCondition {
  /** Addresses or CIDR ranges. */
  ip?: OneOrMany<string>;
  /** Two-letter codes such as `"DE"`. */
  country?: OneOrMany<string>;
  asn?: OneOrMany<number>;
  /** Whether Cloudflare has verified the bot, or its categories, such as `"Search Engine Crawler"`. */
  verifiedBot?: boolean | OneOrMany<string>;
  header?: Expectations;
  cookie?: Expectations;
  query?: Expectations;
}

interface AnyRule {
  name?: string;
  host?: OneOrMany<string>;
  path?: OneOrMany<string>;
  exceptPath?: OneOrMany<string>;
  method?: OneOrMany<string>;
  /** The rule applies only to requests that meet one of these. */
  when?: OneOrMany<StrictCondition>;
  /** The rule does not apply to requests that meet one of these. */
  unless?: OneOrMany<StrictCondition>;
}

interface CountingRule<PolicyName> extends AnyRule {
  action?: "count";
  policy: OneOrMany<PolicyName>;
  /** Whether these requests go first or last when the origin is full. It needs the setting `overload`. */
  priority?: "first" | "last";
  /** Who is counted. The default is `"ip"`. */
  key?: OneOrMany<KeySourceText>;
  /** The claim of a verified token that names the key's plan. */
  plan?: Claim;
  onMissingKey?: "ip" | "skip" | "reject";
  cost?: number | "response-bytes";
  /** The header of the response that has the true cost, for which `cost` is then an estimate. */
  settle?: `header:${string}`;
  /** How long a request may be held for its permits before it is refused. */
  maxWait?: Duration | 0;
  /** Only requests that the origin answers with one of these are counted. */
  countStatus?: OneOrMany<Status>;
  /** Requests that the origin answers in one of these ways are not counted. */
  exceptResponse?: OneOrMany<{ status?: OneOrMany<Status>; header?: Expectations }>;
  shards?: number;
}

interface AllowOrDenyRule extends AnyRule {
  action: "allow" | "deny";
  priority?: never;
}

/** A rule that only ranks requests has none of the fields that say how to count them. */
type PriorityRule = AnyRule & { priority: "first" | "last" } & {
  [Field in Exclude<keyof CountingRule<string>, keyof AnyRule | "priority">]?: never;
};

/**
 * A rule in which a misspelt word, a duration with no unit or a count with no policy does not compile. Use it with
 * `satisfies`. Given the names of the policies, it refuses any other name too.
 *
 * @example
 * ```ts
 * import type { StrictRule } from "edge-weir";
 *
 * const rules = [{ path: "/api/*", key: "bearer", policy: "api" }] satisfies StrictRule<"api" | "quota">[];
 * ```
 */
export type StrictRule<PolicyName extends string = string> =
  CountingRule<PolicyName> | AllowOrDenyRule | PriorityRule;
