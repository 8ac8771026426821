import { hashOf } from "../../overload/places.ts";

/* A log may hold millions of addresses and paths. Each of these takes bounded memory, however many it is given. */

/** A piece of a string keeps the whole in memory, which for a log is a large chunk. This copies the piece. */
export const detached = (text: string) => Buffer.from(text).toString();

/** Once a map is full, drops its lighter half. */
export function makeRoom<Value>(
  map: Map<string, Value>,
  maxSize: number,
  weightOf: (value: Value) => number,
) {
  if (map.size < maxSize) return;
  const median = Float64Array.from(map.values(), weightOf).sort()[maxSize >> 1] as number;
  for (const [name, value] of map) if (weightOf(value) < median) map.delete(name);
  for (const [name, value] of map) if (map.size > maxSize / 2 && weightOf(value) === median) map.delete(name);
}

/** A set that keeps one bit for each name. It forgets none, and at a million names it takes 1 in 130 others for one. */
export class NameSet {
  size = 0;
  readonly #bits = new Uint8Array(2 ** 24);

  add(name: string): void {
    const place = placeOf(name);
    const byte = this.#bits[place >> 3] as number;
    if (byte & (1 << (place & 7))) return;
    this.#bits[place >> 3] = byte | (1 << (place & 7));
    this.size++;
  }

  has(name: string): boolean {
    const place = placeOf(name);
    return ((this.#bits[place >> 3] as number) & (1 << (place & 7))) !== 0;
  }
}

const placeOf = (name: string) => Math.imul(hashOf(name), 0x9e3779b1) >>> 5;

const MAX_BUSY_NAMES = 50_000;

/** Counts each name's requests in a span that moves on in steps. When there are too many, the quietest start afresh. */
export class BusyCounts {
  readonly #stepMs: number;
  readonly #stepsInSpan: number;
  readonly #steps = new Map<string, { step: number; count: number }[]>();

  constructor(spanMs: number, stepMs: number) {
    this.#stepMs = stepMs;
    this.#stepsInSpan = spanMs / stepMs;
  }

  /** Returns the name's count in the span that ends with this request. */
  add(name: string, atMs: number): number {
    const now = Math.floor(atMs / this.#stepMs);
    const start = now - this.#stepsInSpan;
    const countOf = (steps: { step: number; count: number }[]) =>
      steps.reduce((sum, { step, count }) => (step > start ? sum + count : sum), 0);

    const steps = this.#steps.get(name);
    if (!steps) {
      makeRoom(this.#steps, MAX_BUSY_NAMES, countOf);
      this.#steps.set(detached(name), [{ step: now, count: 1 }]);
      return 1;
    }
    const last = steps.at(-1);
    if (last && last.step >= now) last.count++;
    else if (steps.push({ step: now, count: 1 }) > this.#stepsInSpan) steps.shift();
    return countOf(steps);
  }
}

/** The highest count that each address has reached. When there are too many, the lowest are dropped. */
export class Peaks extends Map<string, number> {
  readonly #maxSize: number;

  constructor(maxSize: number) {
    super();
    this.#maxSize = maxSize;
  }

  reach(address: string, count: number): void {
    const peak = this.get(address);
    if (peak === undefined) {
      makeRoom(this, this.#maxSize, (peak) => peak);
      this.set(detached(address), count);
    } else if (count > peak) this.set(address, count);
  }

  /** The peaks of the addresses that pass a test, highest first. */
  of(isWanted: (address: string) => boolean): number[] {
    return [...this].flatMap(([address, peak]) => (isWanted(address) ? peak : [])).sort((a, b) => b - a);
  }
}
