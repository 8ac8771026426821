import { hasSlots } from "../algorithms/rate.ts";
import { waitMs } from "../algorithms/room.ts";
import { book } from "../algorithms/usage.ts";
import { type Bucket, NO_CLIENT, refill, withUsage } from "./bucket.ts";
import { refunded } from "./corrections.ts";
import type { IdRow } from "./ids.ts";
import type { KeyState } from "./key-state.ts";
import { makeRoom } from "./occupancy.ts";
import type { Command, Grant, Reply } from "./protocol.ts";
import { permitsIn } from "./top-ups.ts";

/*
 * Waiters sleep in their own processes, where the object cannot reach them. So a pause moves their reservations, and
 * each waiter learns of it when it wakes and asks again under its id. At 2 a second, with a pause until 5.2 s:
 *
 *     before   0.5 s, 1 s, 1.5 s
 *     after    5.2 s, 5.7 s, 6.2 s
 */

/** A waiter whose time has come may still be on its way to ask, for about this long. */
const MAX_ASKING_MS = 2000;

/** A pause only ever grows, so that workers who hear different advice from a vendor all keep to the longest. */
export function pause(state: KeyState, command: Command<"pause">, nowMs: number): Reply<"pause"> {
  const { policy } = state.view(command, nowMs);
  const endsAtMs = nowMs + command.durationMs;
  const knownMs = Math.max(nowMs, state.pauses.get(policy) ?? 0);
  if (endsAtMs <= knownMs) return { endsAtMs: knownMs };
  makeRoom(state, [{ policy, client: NO_CLIENT }], nowMs);
  state.pauses.set(policy, endsAtMs);
  state.markChanged();

  const waiters = state.ids.waiters(policy, nowMs - MAX_ASKING_MS, nowMs);
  for (const client of new Set(waiters.map(({ grant }) => grant.client))) {
    const known = state.find(policy, client);
    if (known && hasSlots(known.usage.rate)) continue;
    const own = waiters.filter(({ grant }) => grant.client === client);
    const bucket = known ? refill(known, nowMs) : state.view({ ...command, client }, nowMs);
    if ((own[0] as IdRow).usedAtMs < endsAtMs) state.put(moveAll(state, bucket, own, endsAtMs, nowMs));
  }
  return { endsAtMs };
}

/** Books the waiters again from `fromMs` on, in their order and no closer together than they were. */
function moveAll(state: KeyState, start: Bucket, waiters: IdRow[], fromMs: number, nowMs: number): Bucket {
  // One whose time has come may have gone ahead without asking, so its permits stay spent.
  let bucket = waiters
    .filter(({ usedAtMs }) => usedAtMs > nowMs)
    .reduceRight((freed, { grant }) => refunded(freed, { ...grant, permits: ownPermitsOf(grant) }), start);
  let shiftMs = fromMs - (waiters[0] as IdRow).usedAtMs;
  for (const row of waiters) {
    const permits = ownPermitsOf(row.grant);
    const readyInMs = permits > 0 ? waitMs(bucket.usage, permits, nowMs) : 0;
    // A grant that is too large for the rate now in force was made under another, and still stands.
    if (readyInMs < Infinity) shiftMs = Math.max(shiftMs, nowMs + readyInMs - row.usedAtMs);
    const usedAtMs = row.usedAtMs + shiftMs;
    const [usage, timing] = book(bucket.usage, permits, usedAtMs, usedAtMs);
    bucket = withUsage(bucket, usage, permits);
    const grant = { ...row.grant, ...timing, permits: row.grant.permits, bucketUid: bucket.uid };
    const name = { policy: grant.policy, client: grant.client, id: grant.id as string };
    state.ids.add(name, { ...row, grant, usedAtMs, wait: "paused" }, usage, nowMs);
  }
  return bucket;
}

const ownPermitsOf = ({ permits, drawn, isPaid }: Grant) => (isPaid ? 0 : permits - permitsIn(drawn));
