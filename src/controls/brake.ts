import { algorithmOf, periodMsAt } from "../algorithms/algorithms.ts";
import { MAX_SHARDS } from "../bounds.ts";
import { stateRate } from "../config/rate.ts";
import { BRAKE_KEY } from "../rules/common-keys.ts";
import type { ControlsInForce } from "../rules/route.ts";
import type { Brake, Controls } from "./protocol.ts";

/** The policy has the name of its key, which is how a refusal is known to be the brake's. */
export const BRAKE_POLICY = BRAKE_KEY;

/** This is a quarter of what one object serves, because a shard must also refuse the traffic beyond its rate. */
const PERMITS_PER_SECOND_PER_SHARD = 250;

/** The brake, as the proxy applies it. */
export function pull({ rate }: Brake): ControlsInForce["brake"] {
  const permitsPerSecond = (rate.limit * 1000) / periodMsAt(rate, 0);
  const wanted = Math.ceil(permitsPerSecond / PERMITS_PER_SECOND_PER_SHARD);
  const shards = Math.max(1, Math.min(wanted, MAX_SHARDS, rate.limit, algorithmOf(rate).capacity(rate)));
  return { policy: { name: BRAKE_POLICY, rate, shadow: false, onError: "local" }, key: BRAKE_KEY, shards };
}

/** The brake, as answers show it. */
export const stateBrake = ({ brake }: Controls) => brake && { ...brake, rate: stateRate(brake.rate) };
