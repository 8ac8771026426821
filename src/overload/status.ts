import type { Rank } from "../ranks.ts";

/** What operators are shown of the origin's load. */
export interface OverloadStatus {
  /** Since when the origin has been full, or `null` while it is not. */
  fullSinceMs: number | null;
  /** How many calls are at the origin now. */
  inFlight: number;
  /** How much later than usual it answers. */
  delayMs: number;
  /** The highest rank that is being turned away, in whole or in part. So are all below it. */
  turningAway: Rank | null;
  /** In shadow mode all this is worked out, and nobody is turned away. */
  shadow: boolean;
}
