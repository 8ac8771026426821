import type { Child } from "hono/jsx";
import { useLayoutEffect, useState } from "hono/jsx/dom";
import { covering } from "../../../controls/ranges.ts";
import { formatCause } from "../../../monitor/causes.ts";
import { formatCount } from "../../../wording.ts";
import { banChoices, unban } from "../actions/bans.ts";
import type { Stats } from "../answers.ts";
import { KeyLink, Note, Panel } from "../parts.tsx";
import { useSession } from "../session.ts";

const FIRST_ROWS = 6;
/** Requests with no address, as over a service binding, are counted under this. */
const NO_ADDRESS = "unknown";

export function Rankings({ stats }: { stats: Stats }) {
  const addresses = stats.topAddresses.map(({ address, count }) => ({
    name: address,
    key: `ip:${address}`,
    count,
    action: address !== NO_ADDRESS && <BanButton address={address} />,
  }));
  // During a deploy the answer may come from a Worker that knows no causes.
  const { topRefused, causes: allCauses = [] } = stats;
  const refused = topRefused.map(({ key, count, causes = [] }) => ({
    key,
    count,
    note: causes.length === 1 ? causes.map(formatCause).join() : withCounts(causes),
  }));
  return (
    <div class="row">
      <Panel id="addresses" title="Busiest addresses">
        <Ranking rows={addresses} empty="No proxied requests." />
      </Panel>
      <Panel id="refused" title="Most refused keys">
        <Ranking rows={refused} outcome="refused" empty="No key was refused." />
        {allCauses.length > 0 && <Note>All refusals by cause: {withCounts(allCauses)}.</Note>}
      </Panel>
      <Panel id="would-refuse" title="Shadow mode would refuse">
        <Ranking
          rows={stats.topWouldRefuse}
          outcome="wouldRefuse"
          empty="Nobody. Put a policy in shadow mode to see whom it would refuse."
        />
      </Panel>
    </div>
  );
}

const withCounts = (causes: Stats["causes"]) =>
  causes.map((cause) => `${formatCause(cause)} (${formatCount(cause.count)})`).join(", ");

/** One button both bans and lifts, so that it keeps the focus once the address is banned. */
function BanButton({ address }: { address: string }) {
  const { config, recent, propose, isReadOnly } = useSession();
  const bans = recent?.bans ?? [];
  const inForce = covering(bans, address);
  const label = inForce.length > 0 ? "Banned" : "Ban";
  if (isReadOnly) return inForce.length > 0 ? <span class="tag danger">Banned</span> : null;
  const choices = () =>
    inForce.length > 0 ? inForce.map((ban) => unban(ban.address, bans, config)) : banChoices(address, bans);
  return (
    <button
      type="button"
      class={label.toLowerCase()}
      aria-label={`${label} ${address}`}
      onClick={() => propose(...choices())}
    >
      {label}
    </button>
  );
}

interface Props {
  rows: { key: string; count: number; name?: string; policy?: string; note?: string; action?: Child }[];
  outcome?: string;
  empty: string;
}

function Ranking({ rows, outcome, empty }: Props) {
  const [isOpen, setIsOpen] = useState(false);
  useKeptFocus();
  if (rows.length === 0) return <Note>{empty}</Note>;
  return (
    <div>
      <ol class="list">
        {rows.slice(0, isOpen ? undefined : FIRST_ROWS).map(({ key, count, name, policy, note, action }) => (
          <li key={`${policy} ${key}`}>
            <div class="grows">
              <div class="pair">
                <KeyLink name={key} text={name} />
                {policy && <span class="tag policy">{policy}</span>}
                <b>{formatCount(count)}</b>
              </div>
              <progress class={outcome} value={count} max={rows[0]?.count} aria-hidden="true" />
              {note && <Note>{note}</Note>}
            </div>
            {action}
          </li>
        ))}
      </ol>
      {rows.length > FIRST_ROWS && (
        <button type="button" class="quiet" onClick={() => setIsOpen(!isOpen)}>
          {isOpen ? "Show fewer" : `Show all ${rows.length}`}
        </button>
      )}
    </div>
  );
}

/** Restores the focus after a row changes rank, because browsers take the focus from an element that is moved. */
function useKeptFocus(): void {
  const focused = document.activeElement;
  useLayoutEffect(() => {
    if (document.activeElement === document.body && focused instanceof HTMLButtonElement)
      focused.focus({ preventScroll: true });
  });
}
