import { useState } from "preact/hooks";
import { covering, formatSize, isVast, warningOfCover, warningOfSize } from "../../../controls/ranges.ts";
import { bareAddress } from "../../../operations/monitor.ts";
import {
  type AddressRange,
  bitsOf,
  DEFAULT_IPV6_PREFIX_BITS,
  formatRange,
  rangeAround,
  readRange,
} from "../../../rules/address.ts";
import { formatCount } from "../../../wording.ts";
import { type Action, Propose, propose, say } from "../actions.tsx";
import { Field, Form } from "../forms.tsx";
import { Panel, Row, Tag, TimeLeft } from "../parts.tsx";
import { config, isReadOnly, recent } from "../session.ts";

const MAX_LISTED = 50;

const bansNow = () => recent()?.bans ?? [];

export function Bans() {
  const [typed, setTyped] = useState("");
  const bans = bansNow();
  const isLong = bans.length > MAX_LISTED;
  const verb = isReadOnly() ? undefined : "Ban…";
  const type = ({ target }: Event) => setTyped((target as HTMLInputElement).value.trim().toLowerCase());
  const around = isLong ? covering(bans, typed) : [];
  const found = bans
    .filter((ban) => !isLong || ban.address.includes(typed) || around.includes(ban))
    .reverse();
  return (
    <Panel id="bans" title="Bans" aside={recent() && <Tag>{formatCount(bans.length)}</Tag>}>
      {(verb || isLong) && (
        <Form verb={verb} onSend={(field) => verb && propose(banChoices(field("address")))}>
          <Field label="Address or range" name="address" placeholder="192.0.2.0/24" required onInput={type} />
        </Form>
      )}
      <ul class="scrolls">
        {found.slice(0, MAX_LISTED).map(({ address, ...ban }) => (
          <Row key={address} title={<code>{address}</code>} note={<TimeLeft of={ban} />}>
            <Propose text="Lift" label={`Lift the ban on ${address}`} action={() => unban(address)} />
          </Row>
        ))}
      </ul>
      {recent() && bans.length === 0 && <small>Nobody is banned.</small>}
      {isLong && <small>The newest are listed. Type an address to find another.</small>}
    </Panel>
  );
}

/** One button both bans and lifts, so that it keeps the focus once the address is banned. */
export function BanButton({ address }: { address: string }) {
  const inForce = covering(bansNow(), address);
  if (isReadOnly()) return inForce[0] && <Tag tone="danger">Banned</Tag>;
  const [text, look] = inForce[0] ? ["Banned", "ban danger"] : ["Ban", "ban"];
  const action = () => (inForce[0] ? inForce.map((ban) => unban(ban.address)) : banChoices(address));
  return <Propose text={text} label={`${text} ${address}`} look={look} action={action} />;
}

/** The bans that typed text may mean, likeliest first. It throws unless the text is an address or a range. */
function banChoices(typed: string): Action[] {
  const text = bareAddress(typed);
  const range = readRange(text);
  const single = readRange(text.split("/")[0] as string);
  // A visitor on IPv6 can move to any address of its prefix.
  const visitor =
    bitsOf(single.network) === 32 ? single : rangeAround(single.network, DEFAULT_IPV6_PREFIX_BITS);
  // "203.0.113.66/2" is likelier to be a slip than to mean a quarter of the internet.
  const isSlip = isVast(range) && `${single.network}` !== `${range.network}`;
  const isTooNarrow = range.prefixBits > visitor.prefixBits;
  return (isSlip || isTooNarrow ? [visitor, range] : [range]).map(ban);
}

function ban(range: AddressRange): Action {
  const address = formatRange(range);
  return {
    title: address.includes("/") ? "Ban every address in this range?" : "Ban this address?",
    choice: `${address}: ${formatSize(range)}`,
    subject: address,
    effect: `This is ${formatSize(range)}. It gets 403 on every path of the site. This dashboard stays open to it.`,
    warning: warningOfSize(range),
    verb: "Ban",
    lasts: "1h",
    replaces: bansNow().find((one) => one.address === address),
    isDrastic: true,
    perform: (weir, duration) =>
      weir.ban({ address, duration }).then(() => ({ message: `Banned ${address}.` })),
  };
}

const unban = (address: string): Action => ({
  title: "Lift this ban?",
  choice: address,
  subject: address,
  effect: `The ban on ${formatSize(readRange(address))} ends.`,
  warning: warningOfCover(address, bansNow(), config().deny),
  verb: "Lift ban",
  perform: (weir) => weir.unban({ address }).then(say(`Lifted the ban on ${address}.`)),
});
