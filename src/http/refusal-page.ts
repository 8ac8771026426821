import type { Notice } from "../config/page-template.ts";

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** Spells out a wait, rounded up, in the largest unit that there are at least two of. */
function inWords(seconds: number): string {
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ["second", 1];
  const count = Math.ceil(seconds / size);
  return `${count} ${unit}${count === 1 ? "" : "s"}`;
}

export function refusalNotice(
  status: 429 | 503,
  retryAfterSeconds: number | undefined,
  { isOwnDoing, mayBeLonger }: { isOwnDoing: boolean; mayBeLonger?: boolean },
): Notice {
  const [title, cause] =
    status === 429 && isOwnDoing
      ? ["Too many requests", "This site has had more requests from you than it allows."]
      : ["This site is busy", "It cannot take your request right now."];
  const nextStep =
    retryAfterSeconds === undefined
      ? "If you think this is a mistake, contact the site’s owner."
      : `Please ${mayBeLonger ? "wait at least" : "try again in"} ${inWords(retryAfterSeconds)}.`;
  return { status, title, message: `${cause} ${nextStep}`, retryAfterSeconds };
}

/** The notice for a visitor who waits for room at the origin, on a page that reloads by itself. */
export function waitingNotice(retryAfterSeconds: number): Notice {
  const message = `You are in line, and will keep your place. Leave this page open: it tries again by itself in ${inWords(retryAfterSeconds)}.`;
  return { status: 503, title: "This site is busy", message, retryAfterSeconds };
}

/** This has no `retryAfterSeconds`, with which a site's own page might refresh itself, and so lose the form. */
export function unsentFormNotice(waitSeconds: number): Notice {
  const message = `This site is busy, so your form was not sent. Keep this page open and wait ${inWords(waitSeconds)}. Then reload it, and agree if your browser asks to send the form again.`;
  return { status: 503, title: "Your form was not sent", message };
}

/** The notice for a request that was turned away before any limit, or that found no origin. */
export function failureNotice(status: number): Notice {
  const notice = (title: string, message: string) => ({ status, title, message });
  if (status === 403) return notice("Access denied", "This site does not accept this request from you.");
  if (status === 404) return notice("There is no site here", "Please check the address.");
  if (status === 408) return notice("The upload stopped", "Please check your connection and try again.");
  if (status >= 500)
    return notice("This site is unavailable", "It cannot be reached right now. Please try again later.");
  return notice(
    "This request could not be read",
    "A field may be empty or too large. Please go back and check it.",
  );
}

export function standardPage({ title, message }: Notice): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>${title}</title>
<style>
  body { font: 1.125rem/1.5 system-ui, sans-serif; max-width: 32rem; margin: 20vh auto; padding: 0 1.5rem }
  h1 { font-size: 1.75rem; line-height: 1.2 }
</style>
<main>
  <h1>${title}</h1>
  <p>${message}</p>
</main>
</html>
`;
}
