import { formatCount } from "../../wording.ts";
import type { Logs } from "../logs/read-logs.ts";

/** A terminal has one line that is rewritten. A file or a pipe gets a new line each time, so it gets them rarely. */
const IN_TERMINAL = { everyMs: 500, start: "\r\x1b[K", end: "" };
const ELSEWHERE = { everyMs: 5000, start: "", end: "\n" };

/** The same logs, which say on standard error how far they have been read once that takes a while. */
export function withProgress(
  { reading, batches }: Logs,
  doing: string,
  output: { isTTY?: boolean; write(text: string): unknown } = process.stderr,
  now = () => performance.now(),
): Logs {
  const { everyMs, start, end } = output.isTTY ? IN_TERMINAL : ELSEWHERE;
  async function* watched() {
    let dueAtMs = now() + everyMs;
    let isShown = false;
    try {
      for await (const batch of batches) {
        yield batch;
        if (now() < dueAtMs) continue;
        dueAtMs = now() + everyMs;
        isShown = true;
        const { lines, readBytes, totalBytes } = reading;
        const share = totalBytes ? `, ${Math.floor((100 * readBytes) / totalBytes)}%` : "";
        output.write(`${start}${doing}: ${formatCount(lines)} lines${share}${end}`);
      }
    } finally {
      if (isShown) output.write(start);
    }
  }
  return { reading, batches: watched() };
}
