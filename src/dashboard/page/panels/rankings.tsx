import { useRef, useState } from "preact/hooks";
import { formatCause } from "../../../monitor/causes.ts";
import { sumOfRanks } from "../../../monitor/tally.ts";
import { formatCount } from "../../../wording.ts";
import { proposed } from "../actions.tsx";
import type { Stats } from "../answers.ts";
import { Button } from "../forms.tsx";
import { KeyLink } from "../key-link.tsx";
import { Panel, Row, Tag } from "../parts.tsx";
import { traffic } from "../session.ts";
import { BanButton } from "./bans.tsx";

const FIRST_ROWS = 6;
/** Requests with no address, as over a service binding, are counted under this. */
const NO_ADDRESS = "unknown";

export function Rankings() {
  // The rankings stand still behind a dialog, so that the row which it is about stays where it was.
  const shown = useRef(traffic());
  if (!proposed.value) shown.current = traffic();
  if (!shown.current) return null;
  // During a deploy the answer may come from a Worker that knows no causes.
  const { topAddresses, topRefused, topWouldRefuse, causes = [], wouldTurnAway } = shown.current;
  const addresses = topAddresses.map((row) => ({ ...row, key: `ip:${row.address}` }));
  return (
    <div class="row">
      <Panel id="addresses" title="Busiest addresses">
        <Ranking rows={addresses} color="muted" empty="No proxied requests." />
      </Panel>
      <Panel id="refused" title="Most refused keys">
        <Ranking rows={topRefused} color="refused" empty="No key was refused." />
        {causes.length > 0 && <small>All refusals by cause: {withCounts(causes)}.</small>}
      </Panel>
      <Panel id="would-refuse" title="Shadow mode would refuse">
        <Ranking
          rows={topWouldRefuse}
          color="wouldRefuse"
          empty={`${sumOfRanks(wouldTurnAway) > 0 ? "No key, though overload control would turn some away" : "Nobody"}. Put a policy in shadow mode to see whom it would refuse.`}
        />
      </Panel>
    </div>
  );
}

const withCounts = (causes: Stats["causes"]) =>
  causes.map((cause) => `${formatCause(cause)} (${formatCount(cause.count)})`).join(", ");

type Ranked = { key: string; count: number; address?: string; policy?: string; causes?: Stats["causes"] };

function Ranking({ rows, color, empty }: { rows: Ranked[]; color: string; empty: string }) {
  const [isOpen, setIsOpen] = useState(false);

  const [first] = rows;
  if (!first) return <small>{empty}</small>;
  const shown = isOpen ? rows : rows.slice(0, FIRST_ROWS);
  const more = isOpen ? "Show fewer" : `Show all ${rows.length}`;
  return (
    <div>
      <ol>
        {shown.map(({ key, count, address, policy, causes = [] }) => (
          <Row
            key={`${policy} ${key}`}
            title={[<KeyLink name={key} text={address} />, " ", policy && <Tag>{policy}</Tag>]}
            figure={<b>{formatCount(count)}</b>}
            share={count / first.count}
            color={color}
            note={causes.length === 1 ? causes.map(formatCause) : withCounts(causes)}
          >
            {address && address !== NO_ADDRESS && <BanButton address={address} />}
          </Row>
        ))}
      </ol>
      {rows.length > FIRST_ROWS && <Button text={more} class="quiet" onClick={() => setIsOpen(!isOpen)} />}
    </div>
  );
}
