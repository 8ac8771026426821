import { TopList } from "../../monitor/top-list.ts";

/** Counts are exact until this many different keys have been refused. Beyond that they may be a little low. */
const TRACKED = 10_000;
const LISTED_KEYS = 10;
const LISTED_PATHS = 3;
const MAX_PATH_CHARACTERS = 200;

export interface RefusedKey {
  key: string;
  count: number;
  paths: { path: string; count: number }[];
}

/** Who was refused most, and on which paths, in fixed memory. */
export class Refusals {
  readonly #keys = new TopList(TRACKED);
  /** Its names are a key and a path with a line break between them, which no key has in it. */
  readonly #paths = new TopList(TRACKED);

  add(key: string, path: string): void {
    this.#keys.add(key);
    this.#paths.add(`${key}\n${path.slice(0, MAX_PATH_CHARACTERS)}`);
  }

  top(): RefusedKey[] {
    const ranking = this.#paths.top(TRACKED);
    return this.#keys.top(LISTED_KEYS).map(([key, count]) => {
      const paths = ranking.filter(([name]) => name.startsWith(`${key}\n`)).slice(0, LISTED_PATHS);
      return {
        key,
        count,
        paths: paths.map(([name, count]) => ({ path: name.slice(key.length + 1), count })),
      };
    });
  }
}
