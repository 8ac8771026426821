import { type AddressRange, bitsOf, DEFAULT_IPV6_PREFIX_BITS, readRange } from "../../rules/address.ts";
import { formatCount } from "./format.ts";

/** There may be a thousand bans, and each is compared with every listed address on each refresh. */
const rangesByEntry = new WeakMap<object, AddressRange>();

function rangeOf(entry: { address: string }): AddressRange {
  const range = rangesByEntry.get(entry) ?? readRange(entry.address);
  rangesByEntry.set(entry, range);
  return range;
}

function covers(outer: AddressRange, inner: AddressRange): boolean {
  return (
    bitsOf(outer.network) === bitsOf(inner.network) &&
    outer.prefixBits <= inner.prefixBits &&
    inner.network.match(outer.network, outer.prefixBits)
  );
}

/** Those of `entries` that cover all of `address`, which may be a range. Text that is neither has none. */
export function covering<Entry extends { address: string }>(entries: Entry[], address: string): Entry[] {
  let inner: AddressRange;
  try {
    inner = readRange(address);
  } catch {
    return [];
  }
  return entries.filter((entry) => covers(rangeOf(entry), inner));
}

/** Whether a range is larger than one organisation is likely to hold. */
export const isVast = ({ network, prefixBits }: AddressRange) =>
  prefixBits < (bitsOf(network) === 32 ? 16 : 32);

export function formatSize({ network, prefixBits }: AddressRange): string {
  const bits = bitsOf(network);
  if (prefixBits === bits) return "one address";
  if (prefixBits === 0) return `all of IPv${bits === 32 ? 4 : 6}`;
  if (bits === 32) {
    const share = prefixBits <= 8 ? `, which is 1/${2 ** prefixBits} of IPv4` : "";
    return `${formatCount(2 ** (bits - prefixBits))} addresses${share}`;
  }
  if (prefixBits > DEFAULT_IPV6_PREFIX_BITS) return "part of one client's network";
  if (prefixBits === DEFAULT_IPV6_PREFIX_BITS) return "one client's network";
  return `${formatCount(2 ** (DEFAULT_IPV6_PREFIX_BITS - prefixBits))} clients' networks`;
}
