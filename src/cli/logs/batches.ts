import { CADDY_FORMAT, refuseMilliseconds } from "./caddy.ts";
import type { LogEntry } from "./entry.ts";
import { type LogFile, readText } from "./log-files.ts";
import { HOW_TO_GIVE_A_FORMAT } from "./log-format.ts";
import { KNOWN_FORMATS, lineParser, MAX_LINE_CHARACTERS, type ParseOptions } from "./parse-line.ts";
import type { Reading } from "./reading.ts";

/** This many entries tell where in time a file is, whatever a few of them say. */
export const SAMPLED_ENTRIES = 31;
/** A batch is filled until it can be sampled, unless its entries are spread over more text than this. */
const MAX_BATCH_CHARACTERS = 4 * 2 ** 20;
/** A file that has shown no sign of being a log within this much is not read further. */
const TRIAL = { lines: 1000, characters: 512 * 2 ** 20 };

const TOO_LATE =
  "too far out of order (pass logs by name rather than through cat; otherwise, a very long request or a wrong clock)";

export interface Batch {
  entries: LogEntry[];
  /** The length of the text that the entries were cut from, all of which they may keep in memory. */
  characters: number;
}

/** Reads one file in its own order, and counts in `reading` what it meets. An entry before `earliestMs` is skipped. */
export async function* readBatches(
  file: LogFile,
  reading: Reading,
  options: ParseOptions,
  earliestMs = () => 0,
): AsyncGenerator<Batch> {
  const parseLine = lineParser(options);
  const trial: Trial = { lines: 0, characters: 0 };
  let batch: Batch = { entries: [], characters: 0 };
  let format: string | undefined;
  let lineNumber = 0;
  let unended = "";
  let batchCount = 0;

  function readLine(line: string): void {
    lineNumber++;
    const parsed = parseLine(line);
    if (!parsed) return;
    reading.lines++;
    if ("cause" in parsed) {
      trial.lines++;
      if (parsed.shows) trial[parsed.shows] ??= `line ${lineNumber}: ${parsed.cause}`;
      reading.skip(parsed.cause, file.name, lineNumber, line.trim());
      return;
    }
    format = parsed.format;
    if (!reading.formats.includes(format)) reading.formats.push(format);
    if (parsed.entry.atMs < earliestMs()) reading.skip(TOO_LATE, file.name, lineNumber, line.trim());
    else batch.entries.push(parsed.entry);
  }

  function takeBatch(): Batch {
    const taken = batch;
    if (batchCount++ === 0 && format === CADDY_FORMAT) refuseMilliseconds(file.name, taken.entries);
    batch = { entries: [], characters: 0 };
    return taken;
  }

  for await (const piece of readText(file, reading)) {
    // `readline` would hold a line of any length, and its lines come one by one, which is slow.
    const lines = piece.split("\n");
    lines[0] = unended.length > MAX_LINE_CHARACTERS ? unended : unended + lines[0];
    unended = lines.pop() as string;
    const entriesBefore = batch.entries.length;
    for (const line of lines) readLine(line);
    if (batch.entries.length > entriesBefore)
      batch.characters += lines.reduce((sum, { length }) => sum + length, 0);
    trial.characters += piece.length;
    if (!format && (trial.lines >= TRIAL.lines || trial.characters >= TRIAL.characters))
      judge(file, trial, options);
    if (batch.entries.length >= SAMPLED_ENTRIES || batch.characters >= MAX_BATCH_CHARACTERS)
      yield takeBatch();
  }
  if (!format && trial.lines > 0) judge(file, trial, options);
  if (batch.entries.length > 0) yield takeBatch();
}

/** How much of a file has been read or skipped, and the first line that showed each thing about it. */
type Trial = typeof TRIAL & { log?: string; unusable?: string };

/** Throws if a file that has given no request so far is not worth reading on. */
function judge({ name }: LogFile, { log, unusable }: Trial, { format }: ParseOptions): void {
  const help = unusable?.includes("--log-format") ? `.\n${HOW_TO_GIVE_A_FORMAT}` : "";
  if (unusable) throw new Error(`no request can be read from ${name}: ${unusable}${help}`);
  if (log) return;
  const fault = format
    ? "the format that --log-format gives, which must describe the whole of a line"
    : `a known format. With no flag, Weir reads ${KNOWN_FORMATS}`;
  throw new Error(
    `${name} is not an access log in ${fault}.\n${HOW_TO_GIVE_A_FORMAT}.\nA log has one request to a line, as UTF-8 text. Weir unpacks gzip only from a file whose name ends in .gz. Unpack anything else into a pipe, as in "gzip -dc FILE | weir replay"`,
  );
}
