import type { Reading } from "./reading.ts";

const MAX_EXAMPLES = 3;
const MAX_EXAMPLE_CHARACTERS = 120;
/** Tokens and passwords are mostly in queries, headers and cookies, so an example ends where one of those begins. */
const MAY_BE_SECRET = /\?|"(?:headers|RequestHeaders|ResponseHeaders|Cookies)"/;

export function countSkip(reading: Reading, cause: string, file: string, line: number, text: string): void {
  reading.skipped++;
  let skips = reading.skips.find((known) => known.cause === cause);
  if (!skips) {
    skips = { cause, count: 0, examples: [] };
    reading.skips.push(skips);
  }
  skips.count++;
  if (skips.examples.length < MAX_EXAMPLES) skips.examples.push({ file, line, text: exampleOf(text) });
}

function exampleOf(text: string): string {
  const [start = ""] = text.slice(0, MAX_EXAMPLE_CHARACTERS).split(MAY_BE_SECRET, 1);
  return start.length < text.length ? `${start}…` : start;
}
