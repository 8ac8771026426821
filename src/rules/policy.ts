import type { Rate } from "../algorithms/rate.ts";
import type { Check } from "../engine/protocol.ts";

/** A named rate, and what happens around it. */
export interface Policy {
  name: string;
  /** This is absent for a policy that is only a name, whose rate is stored with the key. */
  rate?: Rate;
  blockForMs?: number;
  leaseMs?: number;
  overdraft?: number;
  shadow: boolean;
  onError: Check["onError"];
}

export type RatedPolicy = Policy & { rate: Rate };

/** Makes a check under a policy. Fields that are left undefined are not sent to the object. */
export function checkUnder(
  { name, rate, blockForMs, leaseMs, overdraft, shadow, onError }: Policy,
  { key, cost, maxWaitMs, client, id }: Pick<Check, "key" | "cost" | "maxWaitMs" | "client" | "id">,
): Check {
  return {
    policy: name,
    rate,
    key,
    cost,
    maxWaitMs: maxWaitMs || undefined,
    client,
    id,
    blockForMs,
    shadow: shadow || undefined,
    onError,
    leaseMs,
    overdraft,
  };
}
