import { COMMANDS } from "../../engine/execute.ts";
import type { Command, Reply } from "../../engine/protocol.ts";
import { type Failure, unwrap } from "../../error.ts";
import { type BatchBackend, NoAnswer, QUEUE_TOO_LONG } from "../backend.ts";
import { BoundedMap } from "../bounded-map.ts";
import type { Handoff, Host } from "../host.ts";

/** An isolate has this many calls in flight for one key, besides the one that found it quiet, before it shares any. */
const MAX_CALLS_IN_FLIGHT = 2;
/** Once calls are shared, one joins those in flight only this long after the last, so that each carries many. */
const CROWDED_GAP_MS = 20;
/** A batch leaves after this long whatever is in flight, so sharing never adds a round trip to a distant object. */
const MAX_GATHER_MS = 50;
const MAX_BATCH_SIZE = 128;
/** More unanswered checks than this are a flood that the object cannot keep up with. */
const MAX_UNANSWERED = 4096;
const MAX_LANES = 10_000;

/** The commands of one call. The request that sent the first is the leader, and makes the call. */
interface Batch {
  commands: Command[];
  replies: Handoff<Reply | Failure>[];
  /** The leader waits for this, if the batch could not leave at once. */
  turn?: Handoff<void>;
  /** This is `Infinity` while the batch gathers. */
  sentAtMs: number;
}

/** The calls for one key. */
interface Lane {
  key: string;
  sent: Batch[];
  gathering?: Batch;
  isCrowded: boolean;
}

/**
 * Lets concurrent requests for one key share calls to its object.
 *
 * A batch has its whole deadline from when it leaves, so time spent here is never taken for the object's failure.
 * A call dies with the request that made it, so a leader holds its request open with `waitUntil`.
 */
export function withSharedCalls(backend: BatchBackend, host: Host): BatchBackend {
  const { timeoutMs } = backend;
  const lanes = new BoundedMap<string, Lane>(MAX_LANES);

  /** This is the usual case. Nobody else waits for the call, so it may die with its request. */
  function sendAlone(key: string, command: Command): Promise<Reply> {
    const lane = { key, sent: [], isCrowded: false };
    lanes.set(key, lane);
    const reply = backend.send(key, command);
    const close = () => closeIfQuiet(lane);
    reply.then(close, close);
    return reply;
  }

  async function sendInLane(lane: Lane, command: Command): Promise<Reply> {
    // A call stops counting at its deadline, by the clock, in case the request that made it has died unheard.
    const nowMs = host.now();
    if (lane.sent.some(({ sentAtMs }) => nowMs >= sentAtMs + timeoutMs))
      lane.sent = lane.sent.filter(({ sentAtMs }) => nowMs < sentAtMs + timeoutMs);
    const unanswered = lane.sent.reduce((sum, { commands }) => sum + commands.length, 0);
    // Only checks are turned away. The other commands follow from grants, so the limit itself bounds them.
    if (unanswered >= MAX_UNANSWERED && command.op === "check")
      throw new NoAnswer(
        Object.assign(new Error(`${QUEUE_TOO_LONG}: too many checks are unanswered`), { overloaded: true }),
      );

    const reply = host.handoff<Reply | Failure>();
    const batch = lane.gathering ?? { commands: [], replies: [], sentAtMs: Infinity };
    batch.commands.push(command);
    batch.replies.push(reply);
    lane.gathering = batch;
    leaveIfDue(lane, nowMs);
    if (batch.commands.length === 1) host.waitUntil(lead(lane, batch));

    // The runtime kills a request as hung once it has no timer of its own, even if another has just settled its
    // promise. So this timer is renewed until the request has woken. It also ends the wait for a leader that was killed.
    // It runs a little past the call's own deadline, since an answer that nobody is waiting for would stay spent.
    const giveUpIfLate = () => {
      leave(lane, batch);
      const leftMs = batch.sentAtMs + timeoutMs + MAX_GATHER_MS - host.now();
      if (leftMs <= 0) reply.reject(NoAnswer.after(timeoutMs));
      cancel = host.after(leftMs > 0 ? leftMs : timeoutMs, giveUpIfLate);
    };
    let cancel = host.after(MAX_GATHER_MS + timeoutMs, giveUpIfLate);
    try {
      return unwrap(await reply.promise);
    } finally {
      cancel();
    }
  }

  function leaveIfDue(lane: Lane, nowMs: number): void {
    const { gathering, sent, isCrowded } = lane;
    if (!gathering) return;
    const newest = sent.at(-1);
    const isGapOver = !newest || !isCrowded || nowMs - newest.sentAtMs >= CROWDED_GAP_MS;
    if ((sent.length < MAX_CALLS_IN_FLIGHT && isGapOver) || gathering.commands.length >= MAX_BATCH_SIZE)
      leave(lane, gathering);
  }

  function leave(lane: Lane, batch: Batch): void {
    if (lane.gathering !== batch) return;
    lane.gathering = undefined;
    lane.sent.push(batch);
    batch.sentAtMs = host.now();
    batch.turn?.resolve();
  }

  /** This runs in the leader's own request. */
  async function lead(lane: Lane, batch: Batch): Promise<void> {
    if (lane.gathering === batch) {
      lane.isCrowded = true;
      batch.turn = host.handoff();
      const cancel = host.after(MAX_GATHER_MS, () => leave(lane, batch));
      await batch.turn.promise;
      cancel();
      // The leader may wake late, and the deadline counts from now.
      batch.sentAtMs = host.now();
    }
    try {
      const replies = await backend.sendAll(lane.key, batch.commands);
      for (const [index, reply] of replies.entries()) batch.replies[index]?.resolve(reply);
    } catch (error) {
      for (const reply of batch.replies) reply.reject(error);
    }
    lane.sent = lane.sent.filter((other) => other !== batch);
    leaveIfDue(lane, host.now());
    // A crowd that has just been answered is likely to be back at once.
    if (batch.commands.length === 1) closeIfQuiet(lane);
  }

  function closeIfQuiet(lane: Lane): void {
    if (lane.sent.length === 0 && !lane.gathering && lanes.get(lane.key) === lane) lanes.delete(lane.key);
  }

  return {
    ...backend,
    send(key, command) {
      // An admin's block must get through the very flood that it is meant to stop.
      if (COMMANDS[command.op].effect === "configures") return backend.send(key, command);
      const lane = lanes.get(key);
      return lane ? sendInLane(lane, command) : sendAlone(key, command);
    },
  };
}
