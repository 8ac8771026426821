const MAX_EXAMPLES = 3;
const MAX_EXAMPLE_CHARACTERS = 120;
/** Tokens and passwords are mostly in queries, headers and cookies, so an example ends where one of those begins. */
const MAY_BE_SECRET = /\?|"(?:headers|RequestHeaders|ResponseHeaders|Cookies)"/;

/** What has been read so far. It is complete once the last entry has been taken. */
export class Reading {
  /** Every line that is not blank. */
  lines = 0;
  skipped = 0;
  /** Why lines were skipped. An example's `text` is as it stands in the log, so it must be escaped before it is shown. */
  readonly skips: {
    cause: string;
    count: number;
    examples: { file: string; line: number; text: string }[];
  }[] = [];
  /** The formats that were met, in words for people. */
  readonly formats: string[] = [];
  /** The bytes read from the files as they are stored, and their total if all sizes are known. */
  readBytes = 0;
  totalBytes: number | undefined;

  skip(cause: string, file: string, line: number, text: string): void {
    this.skipped++;
    const ofCause = this.skips.find((known) => known.cause === cause) ?? { cause, count: 0, examples: [] };
    if (ofCause.count++ === 0) this.skips.push(ofCause);
    if (ofCause.count > MAX_EXAMPLES) return;
    const [start = ""] = text.slice(0, MAX_EXAMPLE_CHARACTERS).split(MAY_BE_SECRET, 1);
    ofCause.examples.push({ file, line, text: start === text ? text : `${start}…` });
  }
}
