import type { Rate } from "../algorithms/rate.ts";

/** A named rate, and what happens around it. */
export interface Policy {
  name: string;
  /** Absent for a bare name, whose rate is stored with the key. */
  rate?: Rate;
  blockForMs?: number;
  shadow: boolean;
  onError: "allow" | "deny" | "local";
}

export type RatedPolicy = Policy & { rate: Rate };
