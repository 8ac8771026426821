/** A text may keep the piece of the log that it was cut from in memory, so all are forgotten after this many look-ups. */
const LOOK_UPS = 100_000;
const MAX_TEXTS = 10_000;

/** What was lately made of each text. A log names the same pages and visitors again and again. */
export class Lately<Value> {
  readonly #known = new Map<string, Value>();
  #lookUps = 0;

  get(text: string): Value | undefined {
    if (++this.#lookUps % LOOK_UPS === 0) this.#known.clear();
    return this.#known.get(text);
  }

  put(text: string, value: Value): Value {
    if (this.#known.size < MAX_TEXTS) this.#known.set(text, value);
    return value;
  }
}
