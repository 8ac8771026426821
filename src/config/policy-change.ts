import * as v from "valibot";
import { algorithmOf } from "../algorithms/algorithms.ts";
import { ALGORITHM_NAMES, hasSlots, type TokenBucketRate } from "../algorithms/rate.ts";
import { scaledBurst } from "../algorithms/token-bucket.ts";
import { WeirError } from "../error.ts";
import { Invalid } from "../invalid.ts";
import type { RatedPolicy } from "../rules/policy.ts";
import { formatDuration } from "./duration.ts";
import { parse, readWith } from "./parse.ts";
import { configuredPolicy } from "./policy.ts";
import { rateEntries, rateOr, statedRate, tidyShorthand } from "./rate.ts";
import { flag, givenIn, type Table, tidied } from "./values.ts";

/** The command line has only text, and no field of a change could otherwise take this word. */
const tidyNull = (input: unknown) =>
  typeof input === "string" && /^\s*null\s*$/i.test(input) ? null : input;

type Endable<Entries extends v.ObjectEntries> = {
  [Field in keyof Entries]: v.NullishSchema<Entries[Field], undefined>;
};

function endable<Entries extends v.ObjectEntries>(entries: Entries): Endable<Entries> {
  const each = Object.entries(entries).map(([field, entry]) => [field, tidied(v.nullish(entry), tidyNull)]);
  return Object.fromEntries(each);
}

const changeFields = rateOr(endable({ ...rateEntries, shadow: flag }));

/** A change as it is stored and shown, which is also a form that `set-policy` takes. */
export const statedChange = v.partial(v.object({ ...statedRate.entries, shadow: v.boolean() }));
export type StatedChange = v.InferOutput<typeof statedChange>;

/** What `set-policy` lays over the change in force. `null` ends a field, and as a duration it is for ever. */
export interface Amendment {
  policy: string;
  fields: { [Field in keyof StatedChange]?: StatedChange[Field] | null };
  durationMs?: number | null;
}

function stateChange(stated: v.InferOutput<typeof changeFields>): Amendment["fields"] {
  const given = givenIn(stated).map(([field, value]) => {
    const isDuration =
      typeof value === "number" && ["period", "maxBurst", "warmup", "maxHold"].includes(field);
    return [field, isDuration ? formatDuration(value) : value];
  });
  if (given.length === 0) throw new Invalid("expected a rate field or shadow, or null to end the change");
  return Object.fromEntries(given);
}

export const policyChange = v.pipe(changeFields, readWith(stateChange));

/**
 * Lays a change over a policy as it was written, and returns the policy as it would have to be written instead. Throws a
 * 400 if the two do not fit.
 */
export function restatePolicy(configured: RatedPolicy, written: unknown, change: StatedChange): Table {
  const { rate: before, overdraft } = configured;
  if (change.algorithm && hasSlots(before) !== (change.algorithm === "concurrency")) {
    const cause = "only a deploy can turn a rate into slots, or slots into a rate";
    throw new WeirError(400, `change.algorithm: ${cause}`);
  }
  const kept = withoutDisplaced(tidyShorthand(written) as Table, change);
  const fields: Table = { ...kept, ...change };
  const read = () => parse(configuredPolicy, { ...fields, overdraft: undefined }, "change");
  if ("burst" in before && kept.burst !== undefined && change.burst === undefined)
    fields.burst = scaledBurst(before, read().rate as TokenBucketRate);
  if (overdraft) {
    const { rate, plans = [] } = read();
    fields.overdraft = Math.min(overdraft, ...[rate, ...plans].map((one) => algorithmOf(one).capacity(one)));
  }
  parse(configuredPolicy, fields, "change");
  return fields;
}

/** The fields that are set, without those that cannot stand beside a change's. */
export function withoutDisplaced(fields: Table, change: Amendment["fields"]): Table {
  const others = change.algorithm ? ALGORITHM_NAMES.filter((name) => name !== change.algorithm) : [];
  const displaced = others.flatMap((algorithm) => Object.values(algorithmOf({ algorithm }).ownFields));
  // A smooth rate has either a burst or a warm-up.
  if (change.warmup) displaced.push("maxBurst");
  if (change.maxBurst) displaced.push("warmup");
  return Object.fromEntries(
    Object.entries(fields).filter(([field, value]) => value != null && !displaced.includes(field)),
  );
}
