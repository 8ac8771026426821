/** What the benchmark can leave out of Weir, to measure what each one buys. */
export const MECHANISMS = ["credit", "refusal-cache", "shared-calls"] as const;

export type Mechanism = (typeof MECHANISMS)[number];
