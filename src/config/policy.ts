import * as v from "valibot";
import { MAX_PERIOD_MS } from "../bounds.ts";
import { WeirError } from "../error.ts";
import type { RatedPolicy } from "../rules/policy.ts";
import { duration } from "./duration.ts";
import { expected, parse, readWith } from "./parse.ts";
import { rateEntries, rateOr, readRate, toDraft } from "./rate.ts";
import { choice, fields, flag, table, text } from "./values.ts";

const NAME = '1 to 64 letters, digits, "_", "-" or "."';
export const policyName = v.pipe(text(NAME), v.regex(/^\s*[\w.-]{1,64}\s*$/, expected(NAME)), v.trim());

const policyEntries = {
  ...rateEntries,
  blockFor: v.optional(duration(0, MAX_PERIOD_MS)),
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
  return { rate: readRate(toDraft(stated), "token-bucket"), blockForMs, shadow, onError };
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
