import { book, refund, waitMs } from "../algorithms/usage.ts";
import { WeirError } from "../error.ts";
import { type Bucket, standingOf } from "./bucket.ts";
import type { IdRow } from "./ids.ts";
import type { KeyState } from "./key-state.ts";
import type { Check, Command, Grant, Reply, Verdict } from "./protocol.ts";

/** What one bucket says to one check, before anything is spent. */
interface Judgement {
  check: Check;
  /** Checks on the same bucket share one draft, so each sees what the others did to it. */
  draft: { bucket: Bucket; claimed: number };
  /** Until the permits are there, whatever blocks say. */
  waitMs: number;
  reason?: Verdict["reason"];
  replayed?: true;
  pending?: true;
  grant?: Grant;
}

/** Decides the checks of one key together: all are granted, or none. A shadow check binds only itself. */
export function decide(state: KeyState, command: Command<"check">, nowMs: number): Reply<"check"> {
  const judgements: Judgement[] = [];
  for (const check of command.claims) judgements.push(judge(state, check, judgements, nowMs));

  const binding = judgements.filter(({ check }) => !check.shadow);
  const isGranted = binding.every(({ reason }) => !reason);
  const sharedWaitMs = isGranted ? Math.max(0, ...binding.map((judgement) => judgement.waitMs)) : 0;

  if (!command.peek) {
    const granted = isGranted ? judgements.filter(({ reason, replayed }) => !reason && !replayed) : [];
    state.requireRoom(
      granted.map(({ draft }) => draft.bucket),
      nowMs,
    );
    for (const { draft } of judgements) state.adoptRate(draft.bucket);
    for (const judgement of judgements) startBlockIfDue(state, judgement, nowMs);
    for (const judgement of granted) spend(state, judgement, sharedWaitMs, nowMs);
  }
  const verdicts = judgements.map((judgement) => verdictOf(state, judgement, sharedWaitMs, nowMs));
  if (command.wantTickets)
    for (const [index, verdict] of verdicts.entries()) verdict.ticket = judgements[index]?.grant;
  return { verdicts };
}

function judge(state: KeyState, check: Check, earlier: Judgement[], nowMs: number): Judgement {
  const bucket = state.view(check, nowMs);
  const twins = earlier.filter(
    ({ draft }) => draft.bucket.policy === bucket.policy && draft.bucket.client === bucket.client,
  );
  const draft = twins[0]?.draft ?? { bucket, claimed: 0 };
  if (check.id !== undefined && twins.some((twin) => twin.check.id === check.id)) {
    throw new WeirError(400, "id: two checks of one bucket have the same id");
  }

  const row = findEarlier(state, bucket, check, nowMs);
  if (row) return { check, draft, waitMs: Math.max(0, row.usedAtMs - nowMs), replayed: true };

  draft.claimed += check.cost;
  const judgement: Judgement = { check, draft, waitMs: waitMs(draft.bucket.usage, draft.claimed, nowMs) };
  if (!check.ignoresBlocks && state.blockedUntilMs(bucket) > nowMs) judgement.reason = "blocked";
  else if (judgement.waitMs === Infinity) judgement.reason = "cost-exceeds-limit";
  else if (judgement.waitMs > (check.maxWaitMs ?? 0)) judgement.reason = "limited";
  return judgement;
}

function findEarlier(
  state: KeyState,
  { policy, client }: Bucket,
  check: Check,
  nowMs: number,
): IdRow | undefined {
  const row = check.id === undefined ? undefined : state.ids.find({ policy, client, id: check.id }, nowMs);
  // A grant that was undone holds no permits, so repeating it would be free.
  if (!row || row.settledCost === 0) return undefined;
  if (row.grant.permits !== check.cost) {
    throw new WeirError(
      409,
      `id: already used with cost ${row.grant.permits}, and this check costs ${check.cost}`,
    );
  }
  return row;
}

function startBlockIfDue(state: KeyState, judgement: Judgement, nowMs: number): void {
  const { check, draft, reason } = judgement;
  if (reason !== "limited" || !check.blockForMs) return;
  // Logins that are still in flight may all turn out to be correct.
  const usageIfRefunded = draft.bucket.provisional.reduceRight(refund, draft.bucket.usage);
  if (waitMs(usageIfRefunded, draft.claimed, nowMs) <= (check.maxWaitMs ?? 0)) {
    judgement.pending = true;
    return;
  }
  draft.bucket = { ...draft.bucket, blockedUntilMs: nowMs + check.blockForMs };
  state.put(draft.bucket);
}

function spend(state: KeyState, judgement: Judgement, sharedWaitMs: number, nowMs: number): void {
  const { check, draft } = judgement;
  const { cost, id } = check;
  const { policy, client, uid, provisional } = draft.bucket;
  const usedAtMs = nowMs + Math.max(judgement.waitMs, sharedWaitMs);
  const [usage, timing] = book(draft.bucket.usage, cost, nowMs + judgement.waitMs, usedAtMs);
  const grant = { ...timing, policy, client, bucketUid: uid, id };
  const isTracked = Boolean(check.provisional && check.blockForMs);
  judgement.grant = grant;
  draft.bucket = { ...draft.bucket, usage, provisional: isTracked ? [...provisional, timing] : provisional };

  if (id !== undefined) {
    state.ids.add({ policy, client, id }, grant, check.shadow ? nowMs : usedAtMs, nowMs);
    state.markChanged();
  }
  if (cost === 0) return;
  if (id === undefined && !isTracked && usage.queue.total === 0) state.putGranted(draft.bucket, cost);
  else state.put(draft.bucket);
}

function verdictOf(state: KeyState, judgement: Judgement, sharedWaitMs: number, nowMs: number): Verdict {
  const { draft, reason, replayed, pending } = judgement;
  const standing = standingOf(draft.bucket, nowMs);
  const blockedMs = Math.max(0, state.blockedUntilMs(draft.bucket) - nowMs);
  if (blockedMs > 0) standing.remaining = 0;
  if (!reason)
    return { ...standing, retryAfterMs: 0, waitMs: Math.max(judgement.waitMs, sharedWaitMs), replayed };
  const retryAfterMs = Math.max(judgement.waitMs, blockedMs);
  return {
    ...standing,
    reason,
    retryAfterMs: retryAfterMs === Infinity ? null : retryAfterMs,
    waitMs: 0,
    pending,
  };
}
