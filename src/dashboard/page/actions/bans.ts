import { formatSize, isVast, warningOfCover, warningOfSize } from "../../../controls/ranges.ts";
import { bareAddress } from "../../../operations/monitor.ts";
import {
  type AddressRange,
  bitsOf,
  DEFAULT_IPV6_PREFIX_BITS,
  formatRange,
  rangeAround,
  readRange,
} from "../../../rules/address.ts";
import type { Config, Stats } from "../answers.ts";
import type { Action } from "./action.ts";

type Bans = Stats["bans"];

/** The bans that typed text may mean, likeliest first. It throws unless the text is an address or a range. */
export function banChoices(typed: string, bans: Bans): Action[] {
  const text = bareAddress(typed);
  const range = readRange(text);
  const single = readRange(text.split("/")[0] as string);
  // An IPv6 client can move to any address of its prefix.
  const client =
    bitsOf(single.network) === 32 ? single : rangeAround(single.network, DEFAULT_IPV6_PREFIX_BITS);
  // "203.0.113.66/2" is likelier to be a slip than to mean a quarter of the internet.
  const isSlip = isVast(range) && `${single.network}` !== `${range.network}`;
  const isTooNarrow = range.prefixBits > client.prefixBits;
  return (isSlip || isTooNarrow ? [client, range] : [range]).map((choice) => ban(choice, bans));
}

function ban(range: AddressRange, bans: Bans): Action {
  const address = formatRange(range);
  return {
    title: address.includes("/") ? "Ban every address in this range?" : "Ban this address?",
    choice: `${address}: ${formatSize(range)}`,
    subject: address,
    effect: `This is ${formatSize(range)}. It gets 403 on every path of the site. This dashboard stays open to it.`,
    warning: warningOfSize(range),
    verb: "Ban",
    lasts: { suggested: "1h", replaces: bans.find((one) => one.address === address) },
    isDrastic: true,
    async perform(weir, duration) {
      await weir.ban({ address, duration });
      return { message: `Banned ${address}.` };
    },
  };
}

export function unban(address: string, bans: Bans, { deny }: Config): Action {
  return {
    title: "Lift this ban?",
    choice: address,
    subject: address,
    effect: `The ban on ${formatSize(readRange(address))} ends.`,
    warning: warningOfCover(address, bans, deny),
    verb: "Lift ban",
    async perform(weir) {
      const answer = await weir.unban({ address });
      return { message: `Lifted the ban on ${address}.`, warning: answer.warning };
    },
  };
}
