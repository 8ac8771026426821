import { algorithmOf, canLend, periodMsAt } from "../algorithms/algorithms.ts";
import { MAX_SHARDS } from "../bounds.ts";
import { stateRate } from "../config/rate.ts";
import { BRAKE_KEY } from "../rules/common-keys.ts";
import type { ControlsInForce } from "../rules/route.ts";
import type { Brake, Controls } from "./protocol.ts";

/** The policy has the name of its key, which is how a refusal is known to be the brake's. */
export const BRAKE_POLICY = BRAKE_KEY;

/** This is a quarter of what one object serves, because a shard must also refuse the traffic beyond its rate. */
const PERMITS_PER_SECOND_PER_SHARD = 250;
/** Each shard may be overdrawn by a page with its parts, unless that is over half of it. */
const OVERDRAFT_PER_SHARD = 50;

/** The brake, as the proxy applies it. */
export function pull({ rate }: Brake): ControlsInForce["brake"] {
  const permitsPerSecond = (rate.limit * 1000) / periodMsAt(rate, 0);
  const wanted = Math.ceil(permitsPerSecond / PERMITS_PER_SECOND_PER_SHARD);
  const capacity = algorithmOf(rate).capacity(rate);
  const shards = Math.max(1, Math.min(wanted, MAX_SHARDS, rate.limit, capacity));
  const pages = shards * OVERDRAFT_PER_SHARD;
  const overdraft = canLend(rate) && 2 * pages <= capacity ? pages : undefined;
  const policy = { name: BRAKE_POLICY, rate, overdraft, shadow: false, onError: "local" } as const;
  return { policy, key: BRAKE_KEY, shards };
}

/** The brake, as answers show it. */
export const stateBrake = ({ brake }: Controls) => brake && { ...brake, rate: stateRate(brake.rate) };
