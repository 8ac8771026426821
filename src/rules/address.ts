import ipaddr from "ipaddr.js";
import { Invalid, show } from "../invalid.ts";

export type Address = ipaddr.IPv4 | ipaddr.IPv6;

export interface AddressRange {
  network: Address;
  prefixBits: number;
}

export const DEFAULT_IPV6_PREFIX_BITS = 64;
const MAPPED_PREFIX_BITS = 96;
export const bitsOf = (address: Address) => (address.kind() === "ipv4" ? 32 : 128);

const OCTET = String.raw`(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const PLAIN_IPV4 = new RegExp(String.raw`^${OCTET}\.${OCTET}\.${OCTET}\.${OCTET}$`);
/** Whether the text is four decimal octets, which is the only spelling that Weir gives an IPv4 address. */
export const isPlainIPv4 = (input: string) => PLAIN_IPV4.test(input);

/**
 * Parses an address, and reads IPv4 inside IPv6 as IPv4. Short, octal and hexadecimal IPv4 are refused, because parsers
 * disagree about them.
 */
export function parseAddress(input: string): Address | undefined {
  const octets = PLAIN_IPV4.exec(input);
  if (octets)
    return new ipaddr.IPv4([Number(octets[1]), Number(octets[2]), Number(octets[3]), Number(octets[4])]);
  if (!input.includes(":")) return undefined;
  try {
    const address = ipaddr.IPv6.parse(input);
    return address.isIPv4MappedAddress() ? address.toIPv4Address() : address;
  } catch {
    return undefined;
  }
}

export function rangeAround(address: Address, prefixBits: number): AddressRange {
  // The library would write the address out and parse it again, on every request from IPv6.
  const bytes = address
    .toByteArray()
    .map((byte, at) => byte & (0xff00 >> Math.min(8, Math.max(0, prefixBits - 8 * at))));
  return { network: ipaddr.fromByteArray(bytes), prefixBits };
}

/** Returns the one spelling of a range. A single address is written without a prefix length. */
export function formatRange({ network, prefixBits }: AddressRange): string {
  return prefixBits === bitsOf(network) ? `${network}` : `${network}/${prefixBits}`;
}

export function readRange(input: string): AddressRange {
  const [, spelled = "", prefix] = /^([^/\s]+)(?:\s*\/\s*(\d{1,3}))?$/.exec(input.trim()) ?? [];
  const address = parseAddress(spelled);
  if (address) {
    const isMapped = address.kind() === "ipv4" && spelled.includes(":");
    const prefixBits = prefix ? Number(prefix) - (isMapped ? MAPPED_PREFIX_BITS : 0) : bitsOf(address);
    if (prefixBits >= 0 && prefixBits <= bitsOf(address)) return rangeAround(address, prefixBits);
  }
  throw new Invalid(`expected an address or a CIDR range such as "192.0.2.0/24", got ${show(input)}`);
}
