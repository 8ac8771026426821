import type { Rate } from "../algorithms/rate.ts";
import type { Check } from "../engine/protocol.ts";

/** A named rate, and what happens around it. */
export interface Policy {
  name: string;
  /** Absent for a bare name, whose rate is stored with the key. */
  rate?: Rate;
  blockForMs?: number;
  shadow: boolean;
  onError: Check["onError"];
}

export type RatedPolicy = Policy & { rate: Rate };

/** A check under a policy. Whatever is left undefined stays off the wire. */
export function checkUnder(
  { name, rate, blockForMs, shadow, onError }: Policy,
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
  };
}
