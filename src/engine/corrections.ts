import { refund, remaining, take } from "../algorithms/usage.ts";
import { type Bucket, refill, standingOf } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";
import type { Command, Grant, Reply, Standing } from "./protocol.ts";

/** Takes in the grants that a Worker held: a rollback, an abandoned wait, or the origin's status. */
export function release(state: KeyState, command: Command<"release">, nowMs: number): Reply<"release"> {
  for (const grant of command.keep) {
    const bucket = bucketOf(state, grant, nowMs);
    if (bucket) state.put(withoutProvisional(bucket, grant));
  }
  return { standings: command.refund.map((grant) => giveBack(state, grant, nowMs)) };
}

/** Corrects the grant that an id stands for to its true cost, once. */
export function settle(state: KeyState, command: Command<"settle">, nowMs: number): Reply<"settle"> {
  const bucket = state.view(command, nowMs);
  const name = { policy: bucket.policy, client: bucket.client, id: command.id };
  const row = state.ids.find(name, nowMs);
  if (!row || row.settledCost !== undefined) return { settled: false, remaining: remaining(bucket.usage) };

  const { grant } = row;
  const excess = command.cost - grant.permits;
  let { usage } = bucket;
  if (excess > 0) usage = take(usage, excess);
  if (excess < 0 && grant.bucketUid === bucket.uid) usage = refund(usage, { ...grant, permits: -excess });

  if (usage !== bucket.usage) {
    state.requireRoom([bucket], nowMs);
    state.adoptRate(bucket);
    state.put({ ...bucket, usage });
  }
  state.ids.update(name, { ...row, settledCost: command.cost });
  return { settled: true, remaining: remaining(usage) };
}

function giveBack(state: KeyState, grant: Grant, nowMs: number): Standing | null {
  if (grant.id !== undefined) {
    // The caller may have settled this grant by its id, and it must not be given back twice.
    const name = { ...grant, id: grant.id };
    const row = state.ids.find(name, nowMs);
    if (row?.settledCost !== undefined) return null;
    if (row) state.ids.update(name, { ...row, settledCost: 0 });
  }
  const bucket = bucketOf(state, grant, nowMs);
  if (!bucket) return null;
  const refunded = { ...withoutProvisional(bucket, grant), usage: refund(bucket.usage, grant) };
  state.put(refunded);
  return standingOf(refunded, nowMs);
}

function bucketOf(state: KeyState, { policy, client, bucketUid }: Grant, nowMs: number): Bucket | undefined {
  const bucket = state.find(policy, client);
  return bucket?.uid === bucketUid ? refill(bucket, nowMs) : undefined;
}

function withoutProvisional(bucket: Bucket, grant: Grant): Bucket {
  const index = bucket.provisional.findIndex(({ dueAtMs }) => dueAtMs === grant.dueAtMs);
  return index === -1 ? bucket : { ...bucket, provisional: bucket.provisional.toSpliced(index, 1) };
}
