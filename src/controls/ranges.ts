import {
  type AddressRange,
  bitsOf,
  DEFAULT_IPV6_PREFIX_BITS,
  formatRange,
  rangeAround,
  readRange,
} from "../rules/address.ts";
import { formatCount } from "../wording.ts";

/* What the API and the dashboard both say about a banned range. */

/** Those of `entries` that cover all of `address`, which may be a range. Text that is neither has none. */
export function covering<Entry extends { address: string }>(entries: Entry[], address: string): Entry[] {
  try {
    // A range has one spelling, so the ranges around this one can be listed and looked for.
    const { network, prefixBits } = readRange(address);
    const ranges = Array.from({ length: prefixBits + 1 }, (_, bits) => rangeAround(network, bits));
    const around = new Set(ranges.map(formatRange));
    return entries.filter((entry) => around.has(entry.address));
  } catch {
    return [];
  }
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
  if (prefixBits > DEFAULT_IPV6_PREFIX_BITS) return "part of one visitor's network";
  if (prefixBits === DEFAULT_IPV6_PREFIX_BITS) return "one visitor's network";
  return `${formatCount(2 ** (DEFAULT_IPV6_PREFIX_BITS - prefixBits))} visitors' networks`;
}

export function warningOfSize(range: AddressRange): string | undefined {
  if (!isVast(range)) return undefined;
  return `${formatRange(range)} is ${formatSize(range)}. A range this large holds many people who have nothing to do with each other.`;
}

/** Says what turns `address` away even with no ban of its own. `deny` is the list in SETTINGS. */
export function warningOfCover(address: string, bans: { address: string }[], deny: string[]) {
  const wider = covering(bans, address).filter((one) => one.address !== address);
  if (wider.length > 0) return `It stays banned as part of ${wider.map((one) => one.address).join(" and ")}.`;
  const denied = deny.map((address) => ({ address }));
  return covering(denied, address)[0] && "It is still turned away, as it is in SETTINGS.deny.";
}
