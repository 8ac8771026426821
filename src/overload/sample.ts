/** A few of the items that were added, each of which is as likely to be kept as any other (reservoir sampling). */
export class Sample<Item> {
  readonly #maxSize: number;
  readonly #source: { random(): number };
  #items: Item[] = [];
  #added = 0;

  constructor(maxSize: number, source: { random(): number }) {
    this.#maxSize = maxSize;
    this.#source = source;
  }

  add(item: Item): void {
    const at =
      this.#added < this.#maxSize ? this.#added : Math.floor(this.#source.random() * (this.#added + 1));
    if (at < this.#maxSize) this.#items[at] = item;
    this.#added++;
  }

  /** Gives the sample, and starts another. */
  take(): Item[] {
    const items = this.#items;
    this.#items = [];
    this.#added = 0;
    return items;
  }
}
