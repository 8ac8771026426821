import { signal } from "@preact/signals";
import type { KeyOverrides } from "../../../operations/answers.ts";
import { formatCount, formatLimit } from "../../../wording.ts";
import { formatTime } from "../format.ts";
import { Button, Select } from "../forms.tsx";
import { KeyLink } from "../key-link.tsx";
import { live, refreshAll } from "../live.ts";
import { Panel, Row, Staleness, Tag, TimeLeft } from "../parts.tsx";
import { config, labelOf, policyNames } from "../session.ts";

/** A page asks up to 100 objects, so it is read less often than the rest. */
const EVERY_MS = 60_000;

/** `cursors` leads from the first page to the one that is shown. */
const place = signal({ policy: "", cursors: [] as string[] });
const livePage = live(
  () => place.value,
  (weir, { policy, cursors }) => weir.listOverrides({ policy: policy || undefined, cursor: cursors.at(-1) }),
  () => EVERY_MS,
);

export function SpecialKeys() {
  const { policy, cursors } = place.value;
  const { answer, answeredAtMs, freshness } = livePage();
  const next = freshness !== "loading" && answer?.cursor;
  const turnTo = (cursors: string[]) => (place.value = { policy, cursors });
  const where = next || cursors.length > 0 ? "on this page" : "";
  return (
    <Panel id="special" title="Keys with special treatment">
      <div class="buttons">
        <Select
          label="Policy"
          options={["", ...policyNames()]}
          textOf={(name) => labelOf(name) || "Any policy"}
          onChoose={(policy) => (place.value = { policy, cursors: [] })}
        />
        {cursors.length > 0 && <Button text="Previous" onClick={() => turnTo(cursors.slice(0, -1))} />}
        {next && <Button text="Next" onClick={() => turnTo([...cursors, next])} />}
      </div>
      <Staleness {...livePage()} />
      <ul class={`scrolls ${freshness}`}>
        {answer?.keys.map((entry) => (
          <Row key={entry.key} title={<KeyLink name={entry.key} />} note={overridesOf(entry)} />
        ))}
      </ul>
      {answer?.keys.length === 0 && (
        <small>No key {where} has a block, a rate, a plan or a top-up of its own.</small>
      )}
      {answeredAtMs && (
        <small>
          As of {formatTime(answeredAtMs)} <Button text="Refresh" class="quiet" onClick={refreshAll} />
        </small>
      )}
    </Panel>
  );
}

function overridesOf({ blocks, rates, plan, anchor, topUps = [] }: KeyOverrides) {
  function line(override: { policy?: string | null; endsAtMs: number | null }, text: string) {
    const scope = override.policy === undefined ? "" : ` under ${labelOf(override.policy ?? "every policy")}`;
    return [`${text}${scope}, `, <TimeLeft of={override} />, <br />];
  }
  return [
    blocks.map((block) => line(block, "Blocked")),
    plan && line(plan, `Plan ${plan.name}`),
    anchor && line(anchor, `Windows count from ${anchor.from}`),
    rates.map((own) => line(own, formatLimit(own.rate))),
    topUps.map((topUp) => line(topUp, `A top-up of ${formatCount(topUp.permits)}`)),
  ];
}

export const SpecialAddresses = () => (
  <Panel id="lists" title="Addresses with special treatment">
    <ul>
      {addressesRow("allow", "No rule and no brake applies to these, but a ban does.")}
      {addressesRow("deny", "These get 403 on every path.")}
    </ul>
  </Panel>
);

function addressesRow(name: "allow" | "deny", effect: string) {
  const addresses = config()[name];
  return (
    <Row
      title={[<b>SETTINGS.{name}</b>, <Tag>{formatCount(addresses.length)}</Tag>]}
      note={addresses.length > 0 ? effect : "It is empty. Only a deploy changes it."}
      below={<code class="scrolls addresses">{addresses.join(" ")}</code>}
    />
  );
}
