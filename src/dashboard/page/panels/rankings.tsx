import type { Child } from "hono/jsx";
import { useLayoutEffect, useState } from "hono/jsx/dom";
import { ban, type Propose, unban } from "../actions.ts";
import type { Stats } from "../api.ts";
import { formatCount } from "../format.ts";
import { Note, Panel } from "../parts.tsx";

type LookUp = (key: string) => void;

const FIRST_ROWS = 6;
/** Requests with no address, as over a service binding, are counted under this. */
const NO_ADDRESS = "unknown";

export function Rankings({ stats, propose, lookUp }: { stats: Stats; propose: Propose; lookUp: LookUp }) {
  const banned = new Set(stats.bans.map(({ address }) => address));
  // One button both bans and unbans, so that it keeps the focus once the address is banned.
  const banButton = (address: string) => {
    const [label, action] = banned.has(address) ? (["Banned", unban] as const) : (["Ban", ban] as const);
    return (
      <button
        type="button"
        class={label.toLowerCase()}
        aria-label={`${label} ${address}`}
        onClick={() => propose(action(address))}
      >
        {label}
      </button>
    );
  };
  const addresses = stats.topAddresses.map(({ address, count }) => ({
    name: address,
    key: `ip:${address}`,
    count,
    action: address !== NO_ADDRESS && banButton(address),
  }));
  return (
    <div class="row">
      <Panel id="addresses" title="Busiest addresses">
        <Ranking rows={addresses} empty="No proxied requests." lookUp={lookUp} />
      </Panel>
      <Panel id="refused" title="Most refused keys">
        <Ranking rows={stats.topRefused} outcome="refused" empty="No key was refused." lookUp={lookUp} />
      </Panel>
      <Panel id="would-refuse" title="Shadow mode would refuse">
        <Ranking
          rows={stats.topWouldRefuse}
          outcome="wouldRefuse"
          empty="Nobody. Give a policy shadow = true to see whom it would refuse."
          lookUp={lookUp}
        />
      </Panel>
    </div>
  );
}

interface Props {
  rows: { key: string; count: number; name?: string; action?: Child }[];
  outcome?: string;
  empty: string;
  lookUp: LookUp;
}

function Ranking({ rows, outcome, empty, lookUp }: Props) {
  const [isOpen, setIsOpen] = useState(false);
  useKeptFocus();
  if (rows.length === 0) return <Note>{empty}</Note>;
  return (
    <div>
      <ol class="list">
        {rows.slice(0, isOpen ? undefined : FIRST_ROWS).map(({ key, count, name = key, action }) => (
          <li key={key}>
            <div class="grows">
              <div class="pair">
                <button type="button" class="key" title={`Look up ${key}`} onClick={() => lookUp(key)}>
                  {name}
                </button>
                <b>{formatCount(count)}</b>
              </div>
              <progress class={outcome} value={count} max={rows[0]?.count} aria-hidden="true" />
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
