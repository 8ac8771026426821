import { TopList } from "../../monitor/top-list.ts";
import {
  type Address,
  type AddressSet,
  bitsOf,
  formatRange,
  parseAddress,
  rangeAround,
} from "../../rules/address.ts";
import type { Visitor, VisitorSettings } from "../../rules/visitor.ts";
import type { LogEntry } from "../logs/entry.ts";
import { CLOUDFLARE, PRIVATE } from "./known-ranges.ts";

/** Looking an address up is slow, so after the first requests only a sample is. Its step is prime, to miss any rhythm. */
const SAMPLED_AFTER = 1000;
const SAMPLE_STEP = 97;
/** Scanners that come past a CDN may be most of a small site's requests, and so a smaller share is enough here. */
const FORWARDED_SHARE = 0.2;
const LISTED_RANGES = 24;

export const LOG_THE_VISITOR =
  "A limit by address would then lump visitors together, which Weir would not. Have the server log the visitor's own address.";

/** Notices when a log's addresses are those of a CDN or a load balancer, and not those of visitors. */
export class Middlemen {
  readonly #kinds: { ranges: AddressSet; requests: number; whose: string }[];
  #requests = 0;
  /** The requests that were counted by an address which the log shows to have spoken for another, and its range. */
  #forwarded = 0;
  readonly #forwarders = new TopList(10 * LISTED_RANGES);

  constructor({ trustedProxy }: VisitorSettings) {
    this.#kinds = [
      { ranges: CLOUDFLARE, requests: 0, whose: "the addresses of a CDN, Cloudflare" },
      {
        ranges: PRIVATE,
        requests: 0,
        whose: "private addresses, as a load balancer's or a CDN tunnel's are",
      },
    ];
    if (trustedProxy) {
      const whose = `SETTINGS.trustedProxy, with no ${trustedProxy.header} in the log to say for whom`;
      this.#kinds.unshift({ ranges: trustedProxy.from, requests: 0, whose });
    }
  }

  count({ address }: Visitor, { headers }: LogEntry): void {
    const step = ++this.#requests > SAMPLED_AFTER ? SAMPLE_STEP : 1;
    if (this.#requests % step !== 0 || !address) return;
    const kind = this.#kinds.find(({ ranges }) => ranges.has(address));
    if (kind) kind.requests += step;
    const firstHop = parseAddress(headers.get("x-forwarded-for")?.split(",", 1)[0]?.trim() ?? "");
    if (!firstHop || firstHop === address) return;
    this.#forwarded += step;
    this.#forwarders.add(rangeOf(address), step);
  }

  warnings(): string[] {
    if (this.#forwarded > this.#requests * FORWARDED_SHARE) {
      const ranges = this.#forwarders.top(LISTED_RANGES).map(([range]) => `"${range}"`);
      return [
        `Many requests were forwarded for another address, and were counted by the address that forwarded them. If that is a CDN or a load balancer, set SETTINGS.trustedProxy = { from = [${ranges.join(", ")}] }, or better all the ranges that it publishes. Unless it will stand before Cloudflare, set that only in a copy of the configuration, for --config.`,
      ];
    }
    return this.#kinds
      .filter(({ requests }) => requests > this.#requests / 2)
      .map(({ whose }) => `Most requests come from ${whose}. ${LOG_THE_VISITOR}`);
  }
}

/** The published or private range that an address is in, or else its neighbourhood. */
function rangeOf(address: Address): string {
  const known = [...CLOUDFLARE.ranges, ...PRIVATE.ranges].find(
    ({ network, prefixBits }) =>
      bitsOf(network) === bitsOf(address) && rangeAround(address, prefixBits).network === network,
  );
  return formatRange(known ?? rangeAround(address, bitsOf(address) === 32 ? 24 : 48));
}
