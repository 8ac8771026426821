import { formatDuration } from "../config/duration.ts";
import { formatOrigin } from "../wording.ts";
import type { Alert } from "./protocol.ts";

export const WEBHOOK_TIMEOUT_MS = 10_000;
const GOOGLE_CHAT_PATH = /^\/v1\/spaces\/[^/]+\/messages\/?$/;

/** A condition that began, or that ended at `endedAtMs`. */
export type AlertChange = Alert & { endedAtMs?: number };

/** `origin` is how the origin is spoken of. */
const wordsAbout = (origin: string) => ({
  originErrors: {
    began: (share: string) => `${origin} is failing: ${share} of the requests to it got a 5xx or no answer`,
    ended: `${origin} is back`,
  },
  degraded: {
    began: (share: string) => `Decisions are degraded: ${share} of the requests were decided by onError`,
    ended: "Decisions are exact again",
  },
  refused: {
    began: (share: string) => `Refusals are high: ${share} of the requests were refused`,
    ended: "Refusals are back to normal",
  },
  overloaded: {
    began: (share: string) => `${origin} is full: ${share} of the requests were turned away`,
    ended: `${origin} has room again`,
  },
});

/** The message for a chat. Nothing in it comes from a request, so no visitor can put a mention or a link there. */
export function messageOf(change: AlertChange, siteName?: string): string {
  const { condition, origin, sinceMs, share, endedAtMs } = change;
  const { began, ended } = wordsAbout(`The ${formatOrigin(origin)}`)[condition];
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

/** Why the webhook did not take a message, and for how long it asked to be left alone. */
interface Undelivered {
  cause: string;
  retryAfterMs?: number;
}

/** Posts a message, and says why if that failed. The URL is a secret, so the reason never quotes an error or a reply. */
export async function post(url: URL, text: string): Promise<Undelivered | undefined> {
  const signal = AbortSignal.timeout(WEBHOOK_TIMEOUT_MS);
  try {
    const response = await fetch(url.origin + url.pathname + url.search, {
      method: "POST",
      headers: { "Content-Type": "application/json", "User-Agent": "Weir", ...credentialsIn(url) },
      body: JSON.stringify(bodyFor(url, text)),
      // A redirect that is followed may drop the body, and then pass for a delivery.
      redirect: "manual",
      signal,
    });
    await response.body?.cancel();
    if (response.ok) return undefined;
    return { cause: `the webhook answered ${response.status}`, retryAfterMs: retryAfterMsOf(response) };
  } catch {
    const what = signal.aborted ? `did not answer in ${WEBHOOK_TIMEOUT_MS} ms` : "could not be reached";
    return { cause: `the webhook ${what}` };
  }
}

/** Slack and Google Chat read `text`, and Discord the other two. Google Chat refuses any field that it does not know. */
const bodyFor = ({ pathname }: URL, text: string) =>
  GOOGLE_CHAT_PATH.test(pathname) ? { text } : { text, content: text, allowed_mentions: { parse: [] } };

/** The runtime sends no credentials that it finds in a URL. There they are escaped bytes, and `btoa` takes bytes. */
function credentialsIn({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  const toByte = (_escape: string, hex: string) => String.fromCharCode(Number.parseInt(hex, 16));
  return { Authorization: `Basic ${btoa(`${username}:${password}`.replace(/%([\da-f]{2})/gi, toByte))}` };
}

/** `Retry-After` is in seconds, or is a date. */
function retryAfterMsOf({ headers }: Response): number {
  const value = headers.get("Retry-After") ?? "";
  const seconds = Number(value);
  return Number.isNaN(seconds) ? Date.parse(value) - Date.now() || 0 : Math.ceil(1000 * seconds);
}
