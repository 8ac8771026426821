import type { KeyReport } from "./answers.ts";

/* What a key's state amounts to. The handlers and the dashboard judge it in the same way. */

type Stored = Exclude<keyof KeyReport, "key" | "suggestions" | "warning">;

/** Whether nothing at all is stored for the key. */
export function isBlank(state: Partial<Record<Stored, unknown>>): boolean {
  const { blocks, buckets, rates, plan, anchor, topUps, pauses } = state;
  return [blocks, buckets, rates, plan, anchor, topUps, pauses].flat().every((entry) => !entry);
}

export const under = (policy?: string | null) =>
  policy ? `under the policy ${policy}` : "under every policy";

/** What refuses the key now: the first cause under each policy, where `null` is all of them. Shadow mode refuses nobody. */
export function obstaclesOf(
  { blocks, pauses = [], buckets }: KeyReport,
  isShadow: (policy: string) => boolean,
) {
  const all = [
    ...blocks.map(({ policy, lockout }) => ({ policy, cause: lockout ? "locked out" : "blocked" })),
    ...pauses.map(({ policy }) => ({ policy, cause: "paused" })),
    ...buckets.flatMap(({ policy, remaining }) =>
      remaining === 0 ? { policy, cause: "out of permits" } : [],
    ),
  ];
  return all
    .filter((one) => one === all.find(({ policy }) => policy === one.policy))
    .filter(({ policy }) => policy === null || !isShadow(policy));
}

/** For a key that is put on a plan. */
export function warningOfOwnRates(
  { rates }: KeyReport,
  find: (policy: string) => { plans?: object } | undefined,
) {
  const names = rates.map(({ policy }) => policy).filter((policy) => find(policy)?.plans);
  if (names.length === 0) return undefined;
  return `The key's own rate under ${names.join(" and ")} wins over any plan, until it ends or is cleared.`;
}
