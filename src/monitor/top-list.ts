/** A name with its count, and whatever was added with it. */
export type Ranked<Name = string, Detail = never> = [name: Name, count: number, detail?: Detail];

/**
 * The most frequent names, in fixed memory. When it is full, every count is lowered by the median and those that
 * reach zero make way (Misra and Gries). So a frequent name stays, however many rare ones come between. A name is
 * anything that JSON can write, and is listed once for each detail.
 */
export class TopList<Name = string, Detail = never> {
  /** `weight` decides who stays. The row's count is what was seen since it came in, so it never overstates. */
  readonly #entries = new Map<Name | string, { row: Ranked<Name, Detail>; weight: number }>();
  readonly #maxSize: number;

  constructor(maxSize: number) {
    this.#maxSize = maxSize;
  }

  add(name: Name, count = 1, detail?: Detail): void {
    const id = detail || typeof name === "object" ? JSON.stringify([name, detail]) : name;
    const entry = this.#entries.get(id);
    if (entry) {
      entry.row[1] += count;
      entry.weight += count;
      return;
    }
    if (this.#entries.size >= this.#maxSize) this.#makeRoom();
    this.#entries.set(id, { row: detail ? [name, count, detail] : [name, count], weight: count });
  }

  top(length: number): Ranked<Name, Detail>[] {
    const ranking = Array.from(this.#entries.values(), ({ row }): Ranked<Name, Detail> => [...row]);
    return ranking.sort((a, b) => b[1] - a[1]).slice(0, length);
  }

  #makeRoom(): void {
    const weights = Float64Array.from(this.#entries.values(), ({ weight }) => weight).sort();
    const median = weights[Math.floor(weights.length / 2)] ?? 0;
    for (const [id, entry] of this.#entries) {
      entry.weight -= median;
      if (entry.weight <= 0) this.#entries.delete(id);
    }
  }
}
