/** Makes time stand still until it is set. It starts so far ahead that no alarm set from it fires by itself. */
export function stopClock(): { nowMs: number } {
  const clock = { nowMs: Date.UTC(2100, 0, 1) };
  // Locally a Worker shares its isolate with the objects that it exports, so this is their clock too.
  Date.now = () => clock.nowMs;
  return clock;
}
