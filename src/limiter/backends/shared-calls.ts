import { COMMANDS } from "../../engine/execute.ts";
import type { Command, Replies, Reply } from "../../engine/protocol.ts";
import { unwrap } from "../../error.ts";
import { type BatchBackend, NoAnswer, QUEUE_TOO_LONG } from "../backend.ts";
import { BoundedMap } from "../bounded-map.ts";
import type { Host } from "../host.ts";
import { Waiters } from "../waiters.ts";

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
  /** Every request waits here for the replies or the failure. */
  waiters: Waiters;
  replies?: Replies;
  failure?: unknown;
  /** The leader waits here, if the batch could not leave at once. */
  turn?: Waiters;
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

    const batch = lane.gathering ?? { commands: [], waiters: new Waiters(host), sentAtMs: Infinity };
    const at = batch.commands.push(command) - 1;
    lane.gathering = batch;
    leaveIfDue(lane, nowMs);
    if (at === 0) host.waitUntil(lead(lane, batch));

    // The leader may be killed, so the wait has an end of its own. That is a little past the call's deadline, since an
    // answer that nobody is waiting for would stay spent.
    let leftMs = MAX_GATHER_MS + timeoutMs;
    while (leftMs > 0 && !batch.replies && !batch.failure) {
      await batch.waiters.wait(leftMs);
      leave(lane, batch);
      leftMs = batch.sentAtMs + timeoutMs + MAX_GATHER_MS - host.now();
    }
    if (!batch.replies) throw batch.failure ?? NoAnswer.after(timeoutMs);
    return unwrap(batch.replies[at] as Reply);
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
    batch.turn?.wakeAll();
  }

  /** This runs in the leader's own request. */
  async function lead(lane: Lane, batch: Batch): Promise<void> {
    if (lane.gathering === batch) {
      lane.isCrowded = true;
      batch.turn = new Waiters(host);
      await batch.turn.wait(MAX_GATHER_MS);
      leave(lane, batch);
      // The leader may wake late, and the deadline counts from now.
      batch.sentAtMs = host.now();
    }
    try {
      batch.replies = await backend.sendAll(lane.key, batch.commands);
    } catch (error) {
      batch.failure = error;
    }
    batch.waiters.wakeAll();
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
