import * as v from "valibot";
import { algorithmOf } from "../algorithms/algorithms.ts";
import { MAX_LEASE_MS, MAX_PERIOD_MS, MAX_PERMITS, MIN_LEASE_MS } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { Invalid } from "../invalid.ts";
import type { RatedPolicy } from "../rules/policy.ts";
import { duration, durationOrOff } from "./duration.ts";
import { expected, parse, readWith } from "./parse.ts";
import { rateEntries, rateOr, readRate, toDraft } from "./rate.ts";
import { choice, fields, flag, numberOrText, table, text, wholeNumber } from "./values.ts";

const NAME = '1 to 64 letters, digits, "_", "-" or "."';
export const policyName = v.pipe(text(NAME), v.regex(/^\s*[\w.-]{1,64}\s*$/, expected(NAME)), v.trim());

const policyEntries = {
  ...rateEntries,
  blockFor: v.optional(duration(0, MAX_PERIOD_MS)),
  lease: v.optional(durationOrOff(MIN_LEASE_MS, MAX_LEASE_MS)),
  overdraft: v.optional(numberOrText(wholeNumber(0, MAX_PERMITS))),
  shadow: v.optional(flag),
  onError: v.optional(choice(["allow", "deny", "local"])),
};

const policyFields = rateOr(policyEntries);
/** A policy's fields, or a rate in shorthand such as `"100/minute"`. */
export type PolicyInput = v.InferInput<typeof policyFields> | `${number}${string}`;

function readPolicy(stated: v.InferOutput<typeof policyFields>): Omit<RatedPolicy, "name"> {
  const blockForMs = stated.blockFor || undefined;
  // A Worker's own count knows nothing of blocks, so falling back to it would lift them.
  const { shadow = false, onError = blockForMs ? "deny" : "local" } = stated;
  const rate = readRate(toDraft(stated), "token-bucket");
  const [leaseMs, overdraft] = [stated.lease, stated.overdraft || undefined];
  return requireCoherent({ rate, blockForMs, leaseMs, overdraft, shadow, onError });
}

function requireCoherent(policy: Omit<RatedPolicy, "name">): Omit<RatedPolicy, "name"> {
  const { rate, blockForMs, leaseMs, overdraft = 0 } = policy;
  const algorithm = algorithmOf(rate);
  if (algorithm.grantsAnyCost && (leaseMs || overdraft)) {
    const cause = `needs a token bucket or a window, and this policy is "${rate.algorithm}"`;
    throw new Invalid(cause, leaseMs ? "lease" : "overdraft");
  }
  if (overdraft > algorithm.capacity(rate)) {
    const capacity = `the ${"burst" in rate ? "burst" : "limit"} (${algorithm.capacity(rate)})`;
    throw new Invalid(`expected at most ${capacity}, got ${overdraft}`, "overdraft");
  }
  if (overdraft && blockForMs)
    throw new Invalid("does not go with blockFor, as it would let a blocked client in", "overdraft");
  return policy;
}

export const inlinePolicy = v.pipe(
  fields({ name: policyName, ...policyEntries }),
  readWith((stated): RatedPolicy => ({ name: stated.name, ...readPolicy(stated) })),
);

const configuredPolicy = v.pipe(policyFields, readWith(readPolicy));

/** The configured policies. Their names match in any letter case, as they do in RateLimit headers. */
export class Policies {
  readonly #byLowerCaseName = new Map<string, RatedPolicy>();

  constructor(input: unknown, root: string) {
    for (const [typedName, stated] of Object.entries(parse(table, input, root))) {
      const name = parse(policyName, typedName, root);
      const twin = this.find(name);
      if (twin) throw new WeirError(400, `${root}.${name}: differs from "${twin.name}" only in letter case`);
      this.#byLowerCaseName.set(name.toLowerCase(), {
        name,
        ...parse(configuredPolicy, stated, `${root}.${name}`),
      });
    }
  }

  find(name: string): RatedPolicy | undefined {
    return this.#byLowerCaseName.get(name.toLowerCase());
  }

  get all(): RatedPolicy[] {
    return [...this.#byLowerCaseName.values()];
  }
}
