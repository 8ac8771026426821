/**
 * The most frequent names, in fixed memory. When it is full, every count is lowered by the median and those that
 * reach zero make way (Misra and Gries). So a frequent name stays, however many rare ones come between. A
 * name is a text, or anything else that JSON can write.
 */
export class TopList<Name = string> {
  /** `weight` decides who stays. `count` is what was seen since the name came in, so it never overstates. */
  readonly #entries = new Map<string, { name: Name; count: number; weight: number }>();
  readonly #maxSize: number;

  constructor(maxSize: number) {
    this.#maxSize = maxSize;
  }

  add(name: Name, count = 1): void {
    const id = typeof name === "string" ? name : JSON.stringify(name);
    const entry = this.#entries.get(id);
    if (entry) {
      entry.count += count;
      entry.weight += count;
      return;
    }
    if (this.#entries.size >= this.#maxSize) this.#makeRoom();
    this.#entries.set(id, { name, count, weight: count });
  }

  top(length: number): [name: Name, count: number][] {
    const ranking = Array.from(this.#entries.values(), ({ name, count }): [Name, number] => [name, count]);
    return ranking.sort((a, b) => b[1] - a[1]).slice(0, length);
  }

  #makeRoom(): void {
    const weights = Array.from(this.#entries.values(), ({ weight }) => weight).sort((a, b) => a - b);
    const median = weights[Math.floor(weights.length / 2)] ?? 0;
    for (const [id, entry] of this.#entries) {
      entry.weight -= median;
      if (entry.weight <= 0) this.#entries.delete(id);
    }
  }
}
