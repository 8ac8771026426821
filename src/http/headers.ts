import type { Decision, JointDecision } from "../operations/answers.ts";

export type HeaderStyle = "ietf" | "legacy" | "both" | "none";

/** `unit` marks a policy that counts bytes rather than requests. */
type Item = Omit<Decision, "unit"> & { unit?: Decision["unit"] | "content-bytes" };

/** The largest integer that a structured header field holds. */
const MAX_INTEGER = 999_999_999_999_999;

/** Rounds up, because rounding down would invite a retry that is certain to be refused. */
export const toSeconds = (durationMs: number) => Math.min(MAX_INTEGER, Math.ceil(durationMs / 1000));

/**
 * Returns the headers that tell a visitor where they stand, with `Retry-After` on a refusal that waiting will end. Use it
 * when you answer a request yourself after `check` or `checkAll`. The Hono middleware adds them for you.
 *
 * @example
 * ```ts
 * const decision = await weir.check({ policy: "api", key: user.id });
 * const status = decision.allowed ? 200 : 429;
 * const response = new Response(null, { status, headers: rateLimitHeaders(decision) });
 * ```
 */
export function rateLimitHeaders(
  answer: Decision | JointDecision,
  style: HeaderStyle = "ietf",
): Record<string, string> {
  const headers: Record<string, string> = {};
  const items = tightestPerPolicy("decisions" in answer ? answer.decisions : [answer]);
  if (items.length > 0 && (style === "ietf" || style === "both")) {
    headers["RateLimit-Policy"] = listOf(items, policyItem);
    headers.RateLimit = listOf(items, remainingItem);
  }
  if (items.length > 0 && (style === "legacy" || style === "both")) {
    const tightest = items.reduce(tighter);
    headers["X-RateLimit-Limit"] = String(tightest.limit);
    headers["X-RateLimit-Remaining"] = String(tightest.remaining);
    headers["X-RateLimit-Reset"] = String(toSeconds(Date.now() + windowMs(tightest)));
  }
  if (!answer.allowed && answer.retryAfterMs !== null)
    headers["Retry-After"] = String(toSeconds(answer.retryAfterMs));
  return headers;
}

/** Adds to a response's own rate-limit headers, which are never removed or loosened. */
export function addHeaders(target: Headers, headers: Record<string, string>): void {
  const hasOwnLegacy = "X-RateLimit-Limit" in headers && target.has("X-RateLimit-Limit");
  // In an early draft `RateLimit` was a dictionary, and a list item after it would spoil the whole field.
  const own = target.get("RateLimit");
  const hasOwnDictionary = own !== null && /^\w+=/.test(own);
  for (const name in headers) {
    const value = headers[name] as string;
    if (name.startsWith("RateLimit")) {
      if (!hasOwnDictionary) target.append(name, value);
    } else if (!target.has(name) && !(hasOwnLegacy && name.startsWith("X-RateLimit-"))) {
      target.set(name, value);
    }
  }
}

/**
 * Keeps the tightest decision of each policy, because a name may appear only once in a header. It leaves out shadow
 * policies, which bind nobody, and degraded decisions, which have no true figures.
 */
function tightestPerPolicy(decisions: Item[]): Item[] {
  const items: Item[] = [];
  for (const decision of decisions) {
    if (decision.shadow || decision.degraded) continue;
    const at = items.findIndex(({ policy }) => policy === decision.policy);
    if (at === -1) items.push(decision);
    else items[at] = tighter(items[at] as Item, decision);
  }
  return items;
}

/** Nearly every list has one item, and `join` is slow even for that. */
function listOf(items: Item[], write: (item: Item) => string): string {
  return items.length === 1 ? write(items[0] as Item) : items.map(write).join(", ");
}

function tighter(a: Item, b: Item): Item {
  if (a.allowed !== b.allowed) return a.allowed ? b : a;
  if (a.allowed && a.remaining !== b.remaining) return a.remaining < b.remaining ? a : b;
  return windowMs(a) >= windowMs(b) ? a : b;
}

/** `Retry-After` should not come before the end of the window, so on a refusal they are the same. */
const windowMs = ({ retryAfterMs, resetMs }: Item) => retryAfterMs || resetMs;

function policyItem({ policy, limit, periodMs, unit }: Item): string {
  if (unit === "concurrent-requests") return `"${policy}";q=${limit};qu="${unit}"`;
  // Windows are whole seconds, so 5 per 250 ms is stated as 20 per second.
  const seconds = toSeconds(periodMs);
  const quota = Math.min(MAX_INTEGER, Math.floor(limit + (limit * (seconds * 1000 - periodMs)) / periodMs));
  return `"${policy}";q=${quota};w=${seconds}${unit ? `;qu="${unit}"` : ""}`;
}

/** Draft 12 calls the parameters `a` and `w`, and earlier drafts `r` and `t`. Each ignores the other's. */
function remainingItem(item: Item): string {
  const [permits, seconds] = [Math.min(MAX_INTEGER, item.remaining), toSeconds(windowMs(item))];
  return `"${item.policy}";a=${permits};w=${seconds};r=${permits};t=${seconds}`;
}
