import { formatCount } from "../../wording.ts";
import type { Logs } from "../logs/read-logs.ts";

/** A terminal has one line that is rewritten. A file or a pipe gets a new line each time, so it gets them rarely. */
const IN_TERMINAL = { everyMs: 500, start: "\r\x1b[K", end: "" };
const ELSEWHERE = { everyMs: 5000, start: "", end: "\n" };

/** The same logs, which say on standard error how far they have been read once that takes a while. */
export function withProgress({ reading, batches }: Logs, doing: string): Logs {
  const { everyMs, start, end } = process.stderr.isTTY ? IN_TERMINAL : ELSEWHERE;
  async function* watched() {
    let dueAtMs = performance.now() + everyMs;
    let isShown = false;
    try {
      for await (const batch of batches) {
        yield batch;
        if (performance.now() < dueAtMs) continue;
        dueAtMs = performance.now() + everyMs;
        isShown = true;
        const { lines, readBytes, totalBytes } = reading;
        const share = totalBytes ? `, ${Math.floor((100 * readBytes) / totalBytes)}%` : "";
        process.stderr.write(`${start}${doing}: ${formatCount(lines)} lines${share}${end}`);
      }
    } finally {
      if (isShown) process.stderr.write(start);
    }
  }
  return { reading, batches: watched() };
}
