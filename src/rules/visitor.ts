import {
  type Address,
  type AddressSet,
  bitsOf,
  DEFAULT_IPV6_PREFIX_BITS,
  formatRange,
  parseAddress,
  rangeAround,
} from "./address.ts";

/** All that rules read of a request's headers. A replay supplies this much, as making `Headers` is slow in Node.js. */
export type RequestHeaders = Pick<Headers, "get" | "has"> & Iterable<[name: string, value: string]>;

/** Another proxy in front of Cloudflare, which Weir trusts to report the visitor's address. */
interface TrustedProxy {
  from: AddressSet;
  header: string;
}

export interface VisitorSettings {
  ipv6PrefixBits: number;
  trustedProxy?: TrustedProxy;
}

/** Who a request is from. */
export interface Visitor {
  address?: Address;
  /** The address, or for IPv6 its prefix, since one subscriber holds all of that. */
  group: string;
  /** The key that the group is counted under. */
  key: string;
  /** Who connected to Cloudflare: the visitor, or a trusted proxy. */
  peer?: Address;
}

/** The group of all requests that have no address, such as those over a service binding. */
export const NO_ADDRESS = "unknown";

export const addressKey = (group: string) => `ip:${group}`;

export function visitorOf(headers: RequestHeaders, settings: VisitorSettings): Visitor {
  const { ipv6PrefixBits, trustedProxy } = settings;
  const peer = parseAddress(spelledPeerOf(headers));
  const address = (trustedProxy?.from.has(peer) && addressBehind(trustedProxy, headers)) || peer;
  const group = groupOf(address, ipv6PrefixBits);
  return { address, group, key: addressKey(group), peer };
}

/** The key of the visitor's address under the default settings. */
export const visitorKey = (headers: RequestHeaders) =>
  addressKey(groupOf(parseAddress(spelledPeerOf(headers)), DEFAULT_IPV6_PREFIX_BITS));

/** Matches 240.0.0.0/4, the range of Cloudflare's Pseudo IPv4, which holds nobody's real address. */
const PSEUDO_IPV4 = /^2[45]\d\./;

/** Reads `CF-Connecting-IP`, which Cloudflare sets itself. `X-Forwarded-For` starts with whatever the visitor likes. */
export function spelledPeerOf(headers: RequestHeaders): string {
  const spelled = headers.get("cf-connecting-ip") ?? "";
  // The zone setting Pseudo IPv4 gives each address of an IPv6 prefix its own stand-in, and moves the real address to
  // another header.
  return (PSEUDO_IPV4.test(spelled) && headers.get("CF-Connecting-IPv6")) || spelled;
}

/**
 * Each proxy appends the address that it heard from. So the list can be believed from its end back to the first address
 * that is not a trusted proxy, and no further.
 */
function addressBehind({ from, header }: TrustedProxy, headers: RequestHeaders): Address | undefined {
  const hops = (headers.get(header) ?? "").split(",").filter((hop) => hop.trim());
  // CloudFront puts no brackets around IPv6, so its port could be taken for the end of the address.
  const endsInPort = header.toLowerCase() === "cloudfront-viewer-address";
  const stranger = hops.findLast((hop) => !from.has(readHop(hop, endsInPort)));
  return stranger === undefined ? undefined : readHop(stranger, endsInPort);
}

/** Reads an address that may have a port, or stand in a `Forwarded` header's `for=`. */
function readHop(hop: string, endsInPort: boolean): Address | undefined {
  const spelled = (/(?:^|[\s;])for="?([^";]*)/i.exec(hop)?.[1] ?? hop).trim();
  const whole = endsInPort ? undefined : parseAddress(spelled);
  return whole ?? parseAddress(spelled.replace(/:\d+$/, "").replace(/^\[(.*)\]$/, "$1"));
}

export function groupOf(address: Address | undefined, ipv6PrefixBits: number): string {
  if (!address) return NO_ADDRESS;
  return bitsOf(address) === 32 ? address : formatRange(rangeAround(address, ipv6PrefixBits));
}
