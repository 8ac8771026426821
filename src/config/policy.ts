import * as v from "valibot";
import { algorithmOf, canLend, completeRate } from "../algorithms/algorithms.ts";
import { longestMs } from "../algorithms/calendar.ts";
import { hasSlots, type Rate } from "../algorithms/rate.ts";
import {
  MAX_KEPT_WINDOWS,
  MAX_LEASE_MS,
  MAX_PERIOD_MS,
  MAX_PERMITS,
  MAX_PLANS,
  MIN_KEPT_PERIOD_MS,
  MIN_LEASE_MS,
} from "../bounds.ts";
import { WeirError } from "../error.ts";
import { Invalid, show } from "../invalid.ts";
import type { RatedPolicy } from "../rules/policy.ts";
import { duration, durationOrOff, formatDuration, TEN_YEARS_MS } from "./duration.ts";
import { expected, parse, readWith } from "./parse.ts";
import { rateEntries, rateOr, readRate, toPartialRate } from "./rate.ts";
import { choice, fields, flag, givenIn, numberOrText, table, text, tidied, wholeNumber } from "./values.ts";

const NAME = '1 to 64 letters, digits, "_", "-" or "."';
export const policyName = v.pipe(text(NAME), v.regex(/^\s*[\w.-]{1,64}\s*$/, expected(NAME)), v.trim());

/** Plans are only ever compared, so they are kept in lower case. */
export const planName = v.pipe(policyName, v.toLowerCase());

/** A plan gives only the fields in which it differs from its policy. */
export const planFields = rateOr({ ...rateEntries, limit: v.optional(rateEntries.limit) });
const plans = tidied(
  v.record(v.string(), planFields, expected("a table of plans, such as { pro = { limit = 1000 } }")),
  // Valibot takes a list for a table.
  (input) => (Array.isArray(input) ? String(input) : input),
);

export const ON_ERROR = ["allow", "deny", "local"] as const;

const policyEntries = {
  ...rateEntries,
  plans: v.optional(plans),
  blockFor: v.optional(duration(0, MAX_PERIOD_MS)),
  lease: v.optional(durationOrOff(MIN_LEASE_MS, MAX_LEASE_MS)),
  overdraft: v.optional(numberOrText(wholeNumber(0, MAX_PERMITS))),
  history: v.optional(duration(0, TEN_YEARS_MS)),
  shadow: v.optional(flag),
  onError: v.optional(choice(ON_ERROR)),
};

const policyFields = rateOr(policyEntries);
/** A policy's fields, or a rate in shorthand such as `"100/minute"`. `StrictPolicy` catches more mistakes. */
export type PolicyInput = v.InferInput<typeof policyFields>;
type Stated = v.InferOutput<typeof policyFields>;

function readPolicy(stated: Stated): Omit<RatedPolicy, "name"> {
  const blockForMs = stated.blockFor || undefined;
  // A Worker's own count knows nothing of blocks, so falling back to it would lift them.
  const { shadow = false, onError = blockForMs ? "deny" : "local" } = stated;
  const rate = readRate(toPartialRate(stated), "token-bucket");
  const plans = readPlans(stated, rate);
  const [leaseMs, overdraft] = [stated.lease || undefined, stated.overdraft || undefined];
  const optional = { ...(plans && { plans }), ...(stated.history && { historyMs: stated.history }) };
  return requireCoherent({ rate, ...optional, blockForMs, leaseMs, overdraft, shadow, onError });
}

function readPlans(stated: Stated, own: Rate): Rate[] | undefined {
  const entries = Object.entries(stated.plans ?? {});
  if (entries.length > MAX_PLANS)
    throw new Invalid(`expected at most ${MAX_PLANS}, got ${entries.length}`, "plans");
  const rates: Rate[] = [];
  for (const [typedName, differences] of entries) {
    const invalid = (cause: string, ...path: (string | number)[]) =>
      new Invalid(cause, "plans", typedName, ...path);
    const { success, output: plan } = v.safeParse(planName, typedName);
    if (!success) throw invalid(`expected a name of ${NAME}`);
    if (rates.some((rate) => rate.plan === plan))
      throw invalid("differs from an earlier plan only in letter case");
    for (const field of ["algorithm", "scope"] as const) {
      if ((differences[field] ?? own[field]) !== own[field])
        throw invalid(`expected "${own[field]}", as in the policy, so that usage can carry over`, field);
    }
    const rate = completeRate(toPartialRate({ ...stated, ...Object.fromEntries(givenIn(differences)) }), own);
    if ("cause" in rate) throw invalid(rate.cause, rate.field);
    rates.push({ ...rate, plan });
  }
  return rates.length > 0 ? rates : undefined;
}

function requireCoherent(policy: Omit<RatedPolicy, "name">): Omit<RatedPolicy, "name"> {
  const { rate, plans = [], blockForMs, leaseMs, overdraft = 0 } = policy;
  if (!canLend(rate) && (leaseMs || overdraft)) {
    const cause = `needs a token bucket or a window, and this policy is "${rate.algorithm}"`;
    throw new Invalid(cause, leaseMs ? "lease" : "overdraft");
  }
  for (const one of [rate, ...plans]) {
    const capacity = algorithmOf(one).capacity(one);
    if (overdraft <= capacity) continue;
    const name = `the ${"burst" in one ? "burst" : "limit"}${one.plan ? ` of plan "${one.plan}"` : ""}`;
    throw new Invalid(`expected at most ${name} (${capacity}), got ${overdraft}`, "overdraft");
  }
  if (policy.historyMs) requireBillable(policy, policy.historyMs);
  if (overdraft && blockForMs)
    throw new Invalid("does not go with blockFor, as it would let a blocked key in", "overdraft");
  if (blockForMs && hasSlots(rate))
    throw new Invalid('does not go with "concurrency", where a refusal is no sign of abuse', "blockFor");
  return policy;
}

function requireBillable(
  { rate, plans = [], leaseMs, overdraft }: Omit<RatedPolicy, "name">,
  historyMs: number,
) {
  const invalid = (cause: string) => new Invalid(cause, "history");
  if (rate.algorithm !== "fixed-window")
    throw invalid(`needs algorithm "fixed-window", and this policy is "${rate.algorithm}"`);
  if (leaseMs || overdraft)
    throw invalid(`does not go with ${leaseMs ? "lease" : "overdraft"}, under which a count is not exact`);
  const periodMs = Math.min(...[rate, ...plans].map((one) => longestMs(one.periodMs)));
  if (periodMs < MIN_KEPT_PERIOD_MS)
    throw invalid(`needs a period of an hour or more, and this policy has "${formatDuration(periodMs)}"`);
  if (historyMs > MAX_KEPT_WINDOWS * periodMs)
    throw invalid(
      `expected at most ${MAX_KEPT_WINDOWS} windows, which is "${formatDuration(MAX_KEPT_WINDOWS * periodMs)}"`,
    );
}

export const inlinePolicy = v.pipe(
  fields({ name: policyName, ...policyEntries }),
  readWith((stated): RatedPolicy => ({ name: stated.name, ...readPolicy(stated) })),
);

export const configuredPolicy = v.pipe(policyFields, readWith(readPolicy));

/** Where the limiter looks policies up. In the Weir Worker an admin can change what it finds. */
export type PolicyTable = Pick<Policies, "find" | "all">;

/** The configured policies. Their names match in any letter case, as they do in RateLimit headers. */
export class Policies {
  /** The policies as they were written, which is what a live change is laid over. */
  readonly stated = new Map<string, unknown>();
  readonly #byLowerCaseName = new Map<string, RatedPolicy>();

  constructor(input: unknown, root: string) {
    for (const [typedName, stated] of Object.entries(parse(table, input, root))) {
      const name = parse(policyName, typedName, root);
      const twin = this.find(name);
      if (twin) throw new WeirError(400, `${root}.${name}: differs from "${twin.name}" only in letter case`);
      const policy = parse(configuredPolicy, stated, `${root}.${name}`);
      this.#byLowerCaseName.set(name.toLowerCase(), { name, ...policy });
      this.stated.set(name, stated);
    }
  }

  find(name: string): RatedPolicy | undefined {
    return this.#byLowerCaseName.get(name.toLowerCase());
  }

  /** Throws a 400 about the field at `path` if there is no such policy. */
  require(name: string, path: string): RatedPolicy {
    const policy = this.find(name);
    if (policy) return policy;
    const known = [...this.stated.keys()].map(show).join(", ") || "there are none";
    throw new WeirError(400, `${path}: expected a configured policy (${known}), got ${show(name)}`);
  }

  get all(): RatedPolicy[] {
    return [...this.#byLowerCaseName.values()];
  }
}
