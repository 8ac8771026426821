/** A map of fixed size, which makes room by dropping the entry that was set longest ago. */
export class BoundedMap<Key, Value> extends Map<Key, Value> {
  readonly #maxSize: number;

  constructor(maxSize: number) {
    super();
    this.#maxSize = maxSize;
  }

  override set(key: Key, value: Value): this {
    this.delete(key);
    if (this.size >= this.#maxSize) this.delete(this.keys().next().value as Key);
    return super.set(key, value);
  }

  /** The key's value, which is made if there is none, and becomes the last to be dropped. */
  keep(key: Key, make: () => Value): Value {
    const value = this.get(key) ?? make();
    this.set(key, value);
    return value;
  }
}
