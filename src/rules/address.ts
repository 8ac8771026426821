import { parseIp, stringifyIp } from "ip-bigint";
import { Invalid, show } from "../invalid.ts";

/** An address in its one spelling: four decimal octets, or IPv6 as RFC 5952 writes it. */
export type Address = string;

export interface AddressRange {
  network: Address;
  prefixBits: number;
}

export const DEFAULT_IPV6_PREFIX_BITS = 64;
const MAPPED_PREFIX_BITS = 96;
export const bitsOf = (address: Address) => (address.includes(":") ? 128 : 32);

/** Short, octal and hexadecimal IPv4 are left out, because parsers disagree about them. */
const IPV4 = RegExp(`^${Array(4).fill(String.raw`(?:[1-9]\d?|0|1\d\d|2[0-4]\d|25[0-5])`).join("\\.")}$`);
export const isPlainIPv4 = (input: string) => IPV4.test(input);
const IPV6_AND_ZONE = /^([\da-f:.]+)(?:%[\da-z]+)?$/i;

/** Parses an address, and reads IPv4 inside IPv6 as IPv4. */
export function parseAddress(input: string): Address | undefined {
  if (isPlainIPv4(input)) return input;
  const [, text] = IPV6_AND_ZONE.exec(input) ?? [];
  // The library takes any text for an address, and the URL parser does not.
  if (!text || !URL.canParse(`http://[${text}]`)) return undefined;
  const { number } = parseIp(text);
  const holdsIPv4 = number >> 32n === 0xffffn || /^::\d+\./.test(text);
  return stringifyIp(holdsIPv4 ? { number: number & 0xffff_ffffn, version: 4 } : { number, version: 6 });
}

export function rangeAround(address: Address, prefixBits: number): AddressRange {
  const { number, version } = parseIp(address);
  const hostBits = BigInt(bitsOf(address) - prefixBits);
  return { network: stringifyIp({ number: (number >> hostBits) << hostBits, version }), prefixBits };
}

/** Returns the one spelling of a range. A single address is written without a prefix length. */
export function formatRange({ network, prefixBits }: AddressRange): string {
  return prefixBits === bitsOf(network) ? network : `${network}/${prefixBits}`;
}

export function readRange(input: string): AddressRange {
  const [, spelled = "", prefix] = /^([^/\s]+)(?:\s*\/\s*(\d{1,3}))?$/.exec(input.trim()) ?? [];
  const address = parseAddress(spelled);
  if (address) {
    const isMapped = bitsOf(address) < bitsOf(spelled);
    const prefixBits = prefix ? Number(prefix) - (isMapped ? MAPPED_PREFIX_BITS : 0) : bitsOf(address);
    if (prefixBits >= 0 && prefixBits <= bitsOf(address)) return rangeAround(address, prefixBits);
  }
  throw new Invalid(`expected an address or a CIDR range such as "192.0.2.0/24", got ${show(input)}`);
}

/** Address ranges. A look-up costs one step for each prefix length, and not for each range. */
export class AddressSet {
  readonly ranges: AddressRange[];
  /** For each version of IP, the ranges' prefixes by how many bits follow them. */
  readonly #prefixes = { 4: new Map<bigint, Set<bigint>>(), 6: new Map<bigint, Set<bigint>>() };

  constructor(ranges: AddressRange[]) {
    this.ranges = ranges;
    for (const { network, prefixBits } of ranges) {
      const { number, version } = parseIp(network);
      const hostBits = BigInt(bitsOf(network) - prefixBits);
      const prefixes = this.#prefixes[version].get(hostBits) ?? new Set();
      this.#prefixes[version].set(hostBits, prefixes.add(number >> hostBits));
    }
  }

  has(address: Address | undefined): boolean {
    if (!address || this.ranges.length === 0) return false;
    const { number, version } = parseIp(address);
    for (const [hostBits, prefixes] of this.#prefixes[version])
      if (prefixes.has(number >> hostBits)) return true;
    return false;
  }
}
