import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { combinedLine, type Logged } from "../../harness/log-lines.ts";
import { Random } from "../../sim/random.ts";

const START_MS = Date.UTC(2026, 0, 5);
const LINES_PER_SECOND = 50;
const VISITS_AT_ONCE = 200;
const LINES_PER_WRITE = 1000;

export interface SiteLog {
  lineOf?: (logged: Logged) => string;
  maxVisitRequests?: number;
}

/**
 * Writes a busy site's log. Each visit has a new address and makes 1 to 100 requests, unless told otherwise. A tenth of
 * the lines are one of five addresses guessing passwords, and one line in twenty comes a little late.
 */
export function writeSiteLog(path: string, lines: number, kind: SiteLog = {}): Promise<void> {
  const { lineOf = combinedLine, maxVisitRequests = 100 } = kind;
  const random = new Random(1);
  const octet = () => random.integer(1, 254);
  const newVisit = () => ({
    address: random.chance(0.1)
      ? `2001:db8:${octet().toString(16)}:${octet().toString(16)}::1`
      : `${random.integer(11, 99)}.${octet()}.${octet()}.${octet()}`,
    left: random.upTo(maxVisitRequests),
  });
  const visits = Array.from({ length: VISITS_AT_ONCE }, newVisit);

  function lineAt(index: number): string {
    const atMs = START_MS + (index * 1000) / LINES_PER_SECOND - (random.chance(0.05) ? random.upTo(5000) : 0);
    if (random.chance(0.1))
      return lineOf({
        atMs,
        address: `203.0.113.${random.integer(1, 5)}`,
        method: "POST",
        target: "/wp-login.php",
      });
    const at = random.integer(0, VISITS_AT_ONCE - 1);
    const visit = visits[at] as ReturnType<typeof newVisit>;
    if (--visit.left === 0) visits[at] = newVisit();
    const target = random.chance(0.7)
      ? `/static/part-${random.upTo(300)}.js?v=7`
      : `/articles/${random.upTo(5000)}`;
    return lineOf({ atMs, address: visit.address, target });
  }

  function* chunks() {
    for (let start = 0; start < lines; start += LINES_PER_WRITE)
      yield Array.from({ length: Math.min(LINES_PER_WRITE, lines - start) }, (_, at) =>
        lineAt(start + at),
      ).join("");
  }
  return pipeline(chunks, createWriteStream(path));
}
