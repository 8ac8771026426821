import { type Address, type AddressRange, bitsOf } from "./address.ts";

/** Address ranges, each in force until some time. A look-up costs one step per prefix length, not per range. */
export class AddressSet {
  /** When each range ends, indexed by the bits of its address family, then by prefix length, then by prefix. */
  readonly #endsAtMs = new Map<number, Map<number, Map<bigint, number>>>();

  constructor(ranges: (AddressRange & { endsAtMs?: number | null })[]) {
    for (const { network, prefixBits, endsAtMs } of ranges) {
      const family = this.#endsAtMs.get(bitsOf(network)) ?? new Map<number, Map<bigint, number>>();
      const prefixes = family.get(prefixBits) ?? new Map<bigint, number>();
      prefixes.set(prefixOf(network, prefixBits), endsAtMs ?? Infinity);
      this.#endsAtMs.set(bitsOf(network), family.set(prefixBits, prefixes));
    }
  }

  has(address: Address | undefined, nowMs = 0): boolean {
    if (!address || this.#endsAtMs.size === 0) return false;
    for (const [prefixBits, prefixes] of this.#endsAtMs.get(bitsOf(address)) ?? []) {
      if ((prefixes.get(prefixOf(address, prefixBits)) ?? 0) > nowMs) return true;
    }
    return false;
  }
}

function prefixOf(address: Address, prefixBits: number): bigint {
  const value = address.toByteArray().reduce((high, byte) => (high << 8n) | BigInt(byte), 0n);
  return value >> BigInt(bitsOf(address) - prefixBits);
}
