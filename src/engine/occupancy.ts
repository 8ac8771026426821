import { MAX_CLIENTS_PER_KEY, MAX_POLICIES_PER_KEY } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { isIdle, NO_CLIENT } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";

/** Something that takes up room in a key. */
interface Occupant {
  policy: string;
  client: string;
}

/** Weir's own policies have a colon in their name, and a block on all policies has a star. Neither counts. */
const isUsersOwn = (policy: string) => !/[:*]/.test(policy);

/** Throws unless the key has room for these too. Returns whether what has gone idle would have to make way. */
export function requireRoom(state: KeyState, wanted: Occupant[], nowMs: number): boolean {
  if (wanted.every(({ policy, client }) => state.find(policy, client))) return false;
  // Nearly every key is far from both bounds, which needs no list to see.
  if (wanted.length + state.occupantCount <= Math.min(MAX_POLICIES_PER_KEY, MAX_CLIENTS_PER_KEY))
    return false;
  const named = (policies: Iterable<string>) =>
    Array.from(policies, (policy) => ({ policy, client: NO_CLIENT }));
  const others = [...wanted, ...named(state.configuredPolicies)];
  const stops = [...state.blocks, ...state.pauses];
  if (!boundPassedBy([...others, ...named(stops.map(([policy]) => policy)), ...state.buckets()]))
    return false;

  const blocked = stops.filter(([, endsAtMs]) => endsAtMs > nowMs).map(([policy]) => policy);
  const inUse = state.buckets().filter((bucket) => !isIdle(bucket, nowMs));
  const cause = boundPassedBy([...others, ...named(blocked), ...inUse]);
  if (cause) throw new WeirError(400, cause);
  return true;
}

export function makeRoom(state: KeyState, wanted: Occupant[], nowMs: number): void {
  if (!requireRoom(state, wanted, nowMs)) return;
  state.forgetIdle(nowMs);
  // Those that are kept only for a late settle make way too.
  state.forget(state.buckets().filter((bucket) => isIdle(bucket, nowMs)));
}

/** Says which bound a key would pass by holding all of these, if any. */
function boundPassedBy(occupants: Occupant[]): string | undefined {
  const policies = new Set(occupants.map(({ policy }) => policy));
  if ([...policies].filter(isUsersOwn).length > MAX_POLICIES_PER_KEY)
    return `policy: a key holds at most ${MAX_POLICIES_PER_KEY} policies`;
  const clients = new Set(occupants.map(({ client }) => client));
  clients.delete(NO_CLIENT);
  if (clients.size > MAX_CLIENTS_PER_KEY)
    return `client: a key holds at most ${MAX_CLIENTS_PER_KEY} clients with usage`;
  return undefined;
}
