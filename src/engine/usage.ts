import { timeOf } from "../algorithms/count.ts";
import { WeirError } from "../error.ts";
import { figuresOf } from "./decision.ts";
import { markOfHistory } from "./directory.ts";
import { billingRate, underRate, windowIn } from "./history.ts";
import type { KeyState } from "./key-state.ts";
import type { Command, Reply, StatedWindow } from "./protocol.ts";
import { topUpsOf } from "./top-ups.ts";
import { blankWindow, findWindow, holdsTime, type UsageWindow, windowsOf } from "./windows.ts";

/* The commands that read what a key has used. They change nothing. */

export function usage(state: KeyState, command: Command<"usage">, nowMs: number): Reply<"usage"> {
  const bucket = state.view(command, nowMs);
  const { policy, client, count } = bucket;
  const atMs = timeOf(count);
  const rate = billingRate(state, command, atMs);
  if (!rate) {
    const cause = `only a fixed window has usage to bill, and "${policy}" is "${count.rate.algorithm}"`;
    throw new WeirError(400, `policy: ${cause}. Use peek`);
  }
  const history = state.histories.get(policy);
  const known = history && findWindow(state, history, client, atMs);
  const isKept = history && (command.history || !command.rate);
  const unknown = () =>
    isKept ? blankWindow(state, history, client, rate, atMs) : windowIn(state, bucket, rate);
  const kept = history ? windowsOf(state, history, atMs - (command.history ?? history).keepMs) : [];
  return {
    ...stateWindow(known ? underRate(known, rate, atMs) : unknown()),
    remaining: figuresOf(state, bucket, nowMs).remaining,
    topUps: topUpsOf(state, policy).map(([permits, endsAtMs, id]) => ({ id: id ?? null, permits, endsAtMs })),
    history: kept
      .filter((one) => one.client === client && one.endsAtMs <= atMs && one.used > 0)
      .map(stateWindow)
      .reverse(),
  };
}

/** Each client's window around an instant, if it used anything. */
export function usageAt(state: KeyState, command: Command<"usageAt">, nowMs: number): Reply<"usageAt"> {
  const { atMs } = command;
  const history = state.histories.get(command.policy);
  const listing = markOfHistory(history, nowMs);
  if (!history) return { windows: [], listing };
  const afterMs = Math.max(atMs, nowMs - (command.history ?? history).keepMs);
  const windows = windowsOf(state, history, afterMs, atMs)
    .filter((window) => holdsTime(window, atMs) && window.used > 0)
    .map((window) => {
      const { client } = window;
      const rate = holdsTime(window, nowMs) && billingRate(state, { ...command, client }, nowMs);
      return { ...(client && { client }), ...stateWindow(rate ? underRate(window, rate, nowMs) : window) };
    });
  return { windows, listing };
}

function stateWindow(window: UsageWindow): StatedWindow {
  const { startsAtMs, endsAtMs, plan = null, limit, used, forgiven = 0 } = window;
  const fromTopUps = Math.min(used, window.fromTopUps);
  const overage = Math.max(0, used - fromTopUps - forgiven - limit);
  return { startsAtMs, endsAtMs, plan, limit, used, fromTopUps, overage };
}
