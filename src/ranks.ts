/** Who goes first when the origin is full, from the top. Reports name a rank by its place here, so the order is fixed. */
export const RANKS = ["first", "regular", "waiting", "newcomer", "last"] as const;
export type Rank = (typeof RANKS)[number];
