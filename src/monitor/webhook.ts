import { formatDuration } from "../config/duration.ts";
import type { Alert } from "./protocol.ts";

export const WEBHOOK_TIMEOUT_MS = 10_000;

/** A condition that began, or that ended at `endedAtMs`. */
export type AlertChange = Alert & { endedAtMs?: number };

const WORDS = {
  originErrors: {
    began: (share: string) => `The origin is failing: ${share} of the requests to it got a 5xx or no answer`,
    ended: "The origin is back",
  },
  degraded: {
    began: (share: string) => `Decisions are degraded: ${share} of the requests were decided by onError`,
    ended: "Decisions are exact again",
  },
  refused: {
    began: (share: string) => `Refusals are high: ${share} of the requests were refused`,
    ended: "Refusals are back to normal",
  },
};

/** The message for a chat. Nothing in it comes from a request, so no visitor can put a mention or a link there. */
export function messageOf({ condition, sinceMs, share, endedAtMs }: AlertChange, siteName?: string): string {
  const { began, ended } = WORDS[condition];
  const sender = siteName ? `Weir (${siteName})` : "Weir";
  const since = `${new Date(sinceMs).toISOString().slice(0, 19).replace("T", " ")} UTC`;
  if (endedAtMs === undefined) return `${sender}: ${began(percentOf(share))}, since ${since}.`;
  return `${sender}: ${ended}. The trouble began at ${since}, and lasted ${roughly(endedAtMs - sinceMs)}.`;
}

const percentOf = (share: number) => `${Number((100 * share).toPrecision(3))}%`;

function roughly(durationMs: number): string {
  const unitMs = durationMs < 120_000 ? 1000 : 60_000;
  return formatDuration(Math.max(1, Math.round(durationMs / unitMs)) * unitMs);
}

/** Posts a message, and says why if that failed. The URL is a secret, so the reason never quotes an error or a reply. */
export async function post(url: URL, text: string): Promise<string | undefined> {
  const signal = AbortSignal.timeout(WEBHOOK_TIMEOUT_MS);
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { "Content-Type": "application/json", "User-Agent": "Weir" },
      // Slack reads the first field, and Discord the other two.
      body: JSON.stringify({ text, content: text, allowed_mentions: { parse: [] } }),
      // A redirect that is followed may drop the body, and then pass for a delivery.
      redirect: "manual",
      signal,
    });
    await response.body?.cancel();
    return response.ok ? undefined : `the webhook answered ${response.status}`;
  } catch {
    return signal.aborted
      ? `the webhook did not answer in ${WEBHOOK_TIMEOUT_MS} ms`
      : "the webhook could not be reached";
  }
}
