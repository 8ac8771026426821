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

  /** Gives up to this many of the sample, and starts another. */
  take(mostItems: number): Item[] {
    const items = this.#items.slice(0, mostItems);
    this.#items = [];
    this.#added = 0;
    return items;
  }
}
