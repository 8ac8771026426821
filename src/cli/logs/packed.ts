import type { LogEntry, LoggedHeaders } from "./entry.ts";

/*
 * Entries as they pass from one process to another. Cloning them whole would take longer than reading them. But a log says
 * the same things again and again, so each text is sent once, and an entry is a row of numbers that point to its texts.
 */

/** A log can only be asked for a header by its name. These are all the names that the entries will be asked for. */
export type HeaderNames = Record<"headers" | "responseHeaders", string[]>;

export interface Packed {
  /** These go into the list of texts from `firstPlace` on, in place of any that were there. */
  texts: string[];
  firstPlace: number;
  /** Each row has the time, the duration, and the places of the address, the target and the details. */
  rows: Float64Array;
}

/** All else that an entry says, which many entries share. */
type Details = Omit<LogEntry, "atMs" | "durationMs" | "address" | "target">;
/** One for each name. JSON has no `undefined`, so `false` says that the log cannot tell. */
type HeaderValues = (string | null | false)[];

const COLUMNS = 5;
/** A text keeps the piece of the log that it was cut from in memory, so the list starts afresh after this much. */
const MAX_LISTED = { entries: 100_000, characters: 2 ** 22 };
/** Entries are made only this many at a time, so that they are gone before the garbage collector has to move them. */
const MADE_TOGETHER = 256;

export function packer(names: HeaderNames): (entries: LogEntry[]) => Packed {
  const places = new Map<string, number>();
  let listed = { entries: 0, characters: 0 };
  return (entries) => {
    if (listed.entries > MAX_LISTED.entries || listed.characters > MAX_LISTED.characters) {
      places.clear();
      listed = { entries: 0, characters: 0 };
    }
    listed.entries += entries.length;
    const packed: Packed = {
      texts: [],
      firstPlace: places.size,
      rows: new Float64Array(entries.length * COLUMNS),
    };
    function list(text: string): number {
      listed.characters += text.length;
      packed.texts.push(text);
      return places.set(text, places.size).size - 1;
    }
    const placeOf = (text: string) => places.get(text) ?? list(text);
    for (const [at, entry] of entries.entries()) {
      const { atMs, durationMs = Number.NaN, address, target } = entry;
      const row = [atMs, durationMs, placeOf(address), placeOf(target), placeOf(writeDetails(entry, names))];
      packed.rows.set(row, at * COLUMNS);
    }
    return packed;
  };
}

export function unpacker(names: HeaderNames): (packed: Packed) => Generator<LogEntry[]> {
  const texts: string[] = [];
  const detailsAt: (Details | undefined)[] = [];
  function entryIn(rows: Float64Array, at: number): LogEntry {
    const atMs = rows[at] as number;
    const durationMs = Number.isNaN(rows[at + 1]) ? undefined : rows[at + 1];
    const address = texts[rows[at + 2] as number] as string;
    const target = texts[rows[at + 3] as number] as string;
    const place = rows[at + 4] as number;
    detailsAt[place] ??= readDetails(texts[place] as string, names);
    const { method, host, user, status, network, headers, responseHeaders } = detailsAt[place];
    return {
      atMs,
      address,
      method,
      target,
      host,
      user,
      status,
      durationMs,
      headers,
      responseHeaders,
      network,
    };
  }
  return function* ({ texts: added, firstPlace, rows }) {
    texts.length = detailsAt.length = firstPlace;
    for (const text of added) detailsAt[texts.push(text) - 1] = undefined;
    for (let at = 0; at < rows.length; ) {
      const entries: LogEntry[] = [];
      for (; at < rows.length && entries.length < MADE_TOGETHER; at += COLUMNS)
        entries.push(entryIn(rows, at));
      yield entries;
    }
  };
}

function writeDetails(entry: LogEntry, names: HeaderNames): string {
  const { method, host, user, status, network } = entry;
  const valuesOf = (side: keyof HeaderNames): HeaderValues =>
    names[side].map((name) => {
      const value = entry[side].get(name);
      return value === undefined ? false : value;
    });
  return JSON.stringify([
    { method, host, user, status, network },
    valuesOf("headers"),
    valuesOf("responseHeaders"),
  ]);
}

function readDetails(text: string, names: HeaderNames): Details {
  const [{ method, host, user, status, network }, ofRequest, ofResponse] = JSON.parse(text);
  const headers = new SentHeaders(names.headers, ofRequest);
  const responseHeaders = new SentHeaders(names.responseHeaders, ofResponse);
  return { method, host, user, status, network, headers, responseHeaders };
}

class SentHeaders implements LoggedHeaders {
  readonly #names: string[];
  readonly #values: HeaderValues;

  constructor(names: string[], values: HeaderValues) {
    this.#names = names;
    this.#values = values;
  }

  get(name: string): string | null | undefined {
    const value = this.#values[this.#names.indexOf(name)];
    if (value === undefined) throw new Error(`The log's reader was not asked for the header ${name}.`);
    return value === false ? undefined : value;
  }
}
