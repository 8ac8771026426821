import { type Bucket, NO_CLIENT } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";

/** This stands in place of a policy's name, which cannot contain it. */
export const ALL_POLICIES = "*";

/** When the blocks that an admin has put on a policy end, or 0. */
export function adminBlockEndMs({ blocks }: KeyState, policy: string): number {
  return blocks.size === 0 ? 0 : Math.max(blocks.get(policy) ?? 0, blocks.get(ALL_POLICIES) ?? 0);
}

export function pausedMs({ pauses }: KeyState, policy: string, nowMs: number): number {
  return pauses.size === 0 ? 0 : Math.max(0, (pauses.get(policy) ?? 0) - nowMs);
}

/** When the last block on a caller ends. A block that was started under the policy's other scope stands too. */
export function blockEndMs(state: KeyState, bucket: Bucket, caller = NO_CLIENT): number {
  const { policy, client, blockedUntilMs } = bucket;
  const endMs = Math.max(blockedUntilMs, adminBlockEndMs(state, policy));
  if (caller === NO_CLIENT) return endMs;
  const other = state.find(policy, client === NO_CLIENT ? caller : NO_CLIENT);
  // Under a per-client rate, the bucket of `NO_CLIENT` is only that of the callers who name no client.
  return other && (client === NO_CLIENT || other.blockScope === "overall")
    ? Math.max(endMs, other.blockedUntilMs)
    : endMs;
}
