import { CADDY_FORMAT, IN_MILLISECONDS, seemInMilliseconds } from "./caddy.ts";
import type { LogEntry } from "./entry.ts";
import { SAMPLED_ENTRIES } from "./file-order.ts";
import { gunzipIfPacked } from "./gunzip.ts";
import { LineSplitter, type LongLine, MAX_LINE_BYTES } from "./line-splitter.ts";
import { LogError } from "./log-error.ts";
import type { LogFile } from "./log-files.ts";
import { KNOWN_FORMATS, parseLine } from "./parse-line.ts";
import type { Skip } from "./parsed.ts";
import type { Reading } from "./reading.ts";
import { countSkip } from "./skips.ts";

/** A batch is filled until it can be sampled, unless its entries are spread over more text than this. */
const MAX_BATCH_CHARACTERS = 4 * 2 ** 20;
/** A file that has shown no sign of being a log within this much is not read further. */
const TRIAL_LINES = 1000;
const TRIAL_BYTES = 512 * 2 ** 20;

const TOO_LONG: Skip = { cause: `longer than ${MAX_LINE_BYTES / 1024} KiB`, suggests: "unknown" };
const TOO_LATE: Skip = {
  cause:
    "too far out of order (pass logs by name rather than through cat; otherwise, a very long request or a wrong clock)",
  suggests: "log",
};

export interface Batch {
  entries: LogEntry[];
  /** The length of the text that the entries were cut from, all of which they may keep in memory. */
  characters: number;
}

/** Reads one file in batches, in the file's own order, and counts in `reading` what it meets. */
export class FileReader {
  readonly #file: LogFile;
  readonly #reading: Reading;
  readonly #chunks: AsyncGenerator<Buffer>;
  readonly #splitter = new LineSplitter();
  #hasEnded = false;
  #lineNumber = 0;
  #format: string | undefined;
  /** What is known of the file until its first request. */
  readonly #trial = { lines: 0, bytes: 0, isLog: false, fault: undefined as string | undefined };

  constructor(file: LogFile, reading: Reading) {
    this.#file = file;
    this.#reading = reading;
    this.#chunks = gunzipIfPacked(file.name, this.#storedChunks());
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** Entries from before `earliestMs` are skipped as too late. Only the last batch can be empty. */
  async next(earliestMs = Number.NEGATIVE_INFINITY): Promise<Batch> {
    const isFirst = this.#lineNumber === 0;
    const batch: Batch = { entries: [], characters: 0 };
    while (
      !this.#hasEnded &&
      batch.entries.length < SAMPLED_ENTRIES &&
      batch.characters < MAX_BATCH_CHARACTERS
    ) {
      const { done = false, value: chunk } = await this.#chunks.next();
      this.#hasEnded = done;
      this.#readLines(done ? [this.#splitter.endLine()] : this.#splitter.split(chunk), batch, earliestMs);
      if (this.#format === undefined) this.#judge(done ? 0 : chunk.length);
    }
    if (isFirst && this.#format === CADDY_FORMAT && seemInMilliseconds(batch.entries)) {
      throw new LogError(`${this.#file.name}: ${IN_MILLISECONDS}`);
    }
    return batch;
  }

  async close(): Promise<void> {
    await this.#chunks.return(undefined);
  }

  async *#storedChunks(): AsyncGenerator<Buffer> {
    for await (const chunk of this.#file.read()) {
      this.#reading.readBytes += chunk.length;
      yield chunk;
    }
  }

  #readLines(lines: (string | LongLine)[], batch: Batch, earliestMs: number): void {
    const entriesBefore = batch.entries.length;
    let characters = 0;
    for (const line of lines) {
      this.#lineNumber++;
      if (typeof line !== "string") {
        this.#skip(TOO_LONG, line.start);
        continue;
      }
      characters += line.length;
      // This also removes a carriage return and a byte order mark.
      const text = line.trim();
      if (text === "") continue;
      const parsed = parseLine(text);
      if ("cause" in parsed) {
        this.#skip(parsed, text);
        continue;
      }
      if (parsed.format !== this.#format) this.#noteFormat(parsed.format);
      if (parsed.entry.atMs < earliestMs) this.#skip(TOO_LATE, text);
      else {
        this.#reading.lines++;
        batch.entries.push(parsed.entry);
      }
    }
    if (batch.entries.length > entriesBefore) batch.characters += characters;
  }

  #noteFormat(format: string): void {
    this.#format = format;
    if (!this.#reading.formats.includes(format)) this.#reading.formats.push(format);
  }

  #skip({ cause, suggests }: Skip, text: string): void {
    this.#reading.lines++;
    countSkip(this.#reading, cause, this.#file.name, this.#lineNumber, text);
    this.#trial.lines++;
    if (suggests === "log") this.#trial.isLog = true;
    if (suggests === "unusable") this.#trial.fault ??= `line ${this.#lineNumber}: ${cause}`;
  }

  /** Throws if a file that has given no request so far is not worth reading on. */
  #judge(chunkBytes: number): void {
    const trial = this.#trial;
    trial.bytes += chunkBytes;
    const isOver =
      (this.#hasEnded && trial.lines > 0) || trial.lines >= TRIAL_LINES || trial.bytes >= TRIAL_BYTES;
    if (!isOver) return;
    if (trial.fault) throw new LogError(`no request can be read from ${this.#file.name}: ${trial.fault}`);
    if (trial.isLog) return;
    throw new LogError(
      `${this.#file.name} is not an access log in a known format. Weir reads ${KNOWN_FORMATS}, one request to a line, as UTF-8 text or gzip. Pipe in anything else, as in "xz -dc FILE | weir replay"`,
    );
  }
}
