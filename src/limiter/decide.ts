import type { Check } from "../engine/protocol.ts";
import type { Verdicts } from "./verdicts.ts";

/** One try at deciding a request, under the policies that were in force when it began. */
export interface Try {
  /** There are none if the request is turned away without a count. */
  checks: Check[] | undefined;
  /** What the checks would be if the request arrived now. */
  checksNow(): Check[] | undefined | Promise<Check[] | undefined>;
  /** Asks the keys. With `needsGrants`, what they grant can be given back. */
  ask(needsGrants: boolean): Promise<Verdicts>;
}

/** Carries out a try. It gives no verdicts if the policies turn out to have changed, and the request then starts again. */
export type Decide = (one: Try) => Promise<Verdicts | undefined>;

/** This is how to decide under policies that cannot change, or are known to be current. */
export const decideAtOnce: Decide = ({ ask }) => ask(false);
