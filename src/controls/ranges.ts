import {
  type AddressRange,
  bitsOf,
  DEFAULT_IPV6_PREFIX_BITS,
  formatRange,
  readRange,
} from "../rules/address.ts";

/* What the API and the dashboard both say about a banned range. */

const formatCount = (count: number) => count.toLocaleString("en");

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

export function warningOfSize(range: AddressRange): string | undefined {
  if (!isVast(range)) return undefined;
  return `${formatRange(range)} is ${formatSize(range)}. A range this large holds many people who have nothing to do with each other.`;
}

/** Says what turns `address` away even with no ban of its own. `deny` is the list in SETTINGS. */
export function warningOfCover(
  address: string,
  bans: { address: string }[],
  deny: string[],
): string | undefined {
  const wider = covering(bans, address).filter((one) => one.address !== address);
  if (wider.length > 0) return `It stays banned as part of ${wider.map((one) => one.address).join(" and ")}.`;
  const denied = deny.map((address) => ({ address }));
  return covering(denied, address).length > 0
    ? "It is still turned away, as it is in SETTINGS.deny."
    : undefined;
}
