import { setTimeout as sleep } from "node:timers/promises";

interface Pulse {
  perSecond: number;
  durationMs: number;
}

/** Sends at a steady rate without waiting for answers, so that a slow contender gets the same load as a fast one. */
export async function pulse(
  { perSecond, durationMs }: Pulse,
  send: (turn: number, dueMs: number) => Promise<void>,
): Promise<void> {
  const startedAtMs = performance.now();
  const sent: Promise<void>[] = [];
  for (let turn = 0; turn < (perSecond * durationMs) / 1000; turn++) {
    const dueMs = (turn * 1000) / perSecond;
    const earlyMs = startedAtMs + dueMs - performance.now();
    if (earlyMs > 0) await sleep(earlyMs);
    sent.push(send(turn, dueMs));
  }
  await Promise.all(sent);
}
