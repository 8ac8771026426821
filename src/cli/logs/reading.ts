/** What has been read so far. It is complete once the last entry has been taken. */
export interface Reading {
  /** Every line that is not blank. */
  lines: number;
  skipped: number;
  /** Why lines were skipped, with the first few of each cause. */
  skips: Skips[];
  /** The formats that were met, in words for people. */
  formats: string[];
  /** The bytes read from the files as they are stored, and their total if all sizes are known. */
  readBytes: number;
  totalBytes?: number;
}

export interface Skips {
  cause: string;
  count: number;
  /** `text` is the start of the line as it stands in the log, so it must be escaped before it is shown. */
  examples: { file: string; line: number; text: string }[];
}
