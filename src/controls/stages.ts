import { type Amendment, type StatedChange, withoutDisplaced } from "../config/policy-change.ts";
import type { PolicyChange } from "./protocol.ts";

/*
 * Each field of a policy's change has an end of its own, so an hour of shadow mode does not cut short a week's raise. The
 * change is kept as one stage for each end, the soonest first. A stage has every field that lasts until its end, so the
 * first is the whole change. Laying the later ones over it alters nothing, which is what a Worker of the last release does.
 */

const DEFAULT_DURATION_MS = 24 * 60 * 60_000;

export const changesTo = <Change extends { policy: string }>(changes: Change[], policy: string) =>
  changes.filter((one) => one.policy.toLowerCase() === policy.toLowerCase());

/** The stages with an amendment laid over them. With no `durationMs` the ends stay, and a new field takes the last. */
export function amend(
  stages: PolicyChange[],
  { policy, fields, durationMs }: Amendment,
  nowMs: number,
): PolicyChange[] {
  function endOf(field: string): number {
    if (field in fields && durationMs !== undefined) return nowMs + (durationMs ?? Infinity);
    const last = stages.findLast(({ change }) => field in change) ?? stages.at(-1);
    return last ? (last.endsAtMs ?? Infinity) : nowMs + DEFAULT_DURATION_MS;
  }

  const whole = { ...withoutDisplaced(stages[0]?.change ?? {}, fields), ...fields };
  const entries = Object.entries(whole).filter(([, value]) => value !== null);
  const endTimesMs = [...new Set(entries.map(([field]) => endOf(field)))].sort((a, b) => a - b);
  return endTimesMs.map((endsAtMs) => ({
    policy,
    change: Object.fromEntries(entries.filter(([field]) => endOf(field) >= endsAtMs)) as StatedChange,
    endsAtMs: endsAtMs === Infinity ? null : endsAtMs,
  }));
}

/** When a change ends, and which of its fields end sooner, as answers show it. */
export function stateEnds(stages: PolicyChange[]) {
  const ends = stages.map(({ change, endsAtMs }, index) => ({
    fields: Object.keys(change).filter((field) => !(field in (stages[index + 1]?.change ?? {}))),
    endsAtMs,
  }));
  const endsAtMs = ends.pop()?.endsAtMs ?? null;
  return { endsAtMs, ...(ends.length > 0 && { endsSooner: ends }) };
}
