import { useMemo, useState } from "preact/hooks";
import type { Client } from "../../../client/client.ts";
import type { KeyUsage } from "../../../operations/usage.ts";
import { usageCsv } from "../../../operations/usage-csv.ts";
import { counted, formatCount } from "../../../wording.ts";
import { causeOf, statusOf } from "../answers.ts";
import { formatTime } from "../format.ts";
import { Button, Field, type Fields, Form, Select } from "../forms.tsx";
import { KeyLink } from "../key-link.tsx";
import { client } from "../live.ts";
import { Paged } from "../paged.tsx";
import { Failure, type Figure, Legend, Panel } from "../parts.tsx";
import { policiesWithHistory, policyInForce, zoneOf } from "../session.ts";
import {
  continueListing,
  type Listing,
  listing,
  type Progress,
  startListing,
  stopListing,
} from "../usage/listing.ts";
import { WindowRow } from "../usage/window-row.tsx";
import { formatDates } from "../usage/windows.ts";

/** A browser reads a download's content only after the click has returned. */
const DOWNLOAD_LASTS_MS = 10_000;

export function Customers() {
  const policies = policiesWithHistory();
  const [chosen, choose] = useState<string>();
  const policy = policies.find((name) => name === chosen) ?? policies[0];
  if (!policy) return null;
  const hasWholeDays = /\dd$|month/.test(policyInForce(policy)?.rate.period ?? "");
  const list = (field: Fields) =>
    startListing(client.value as Client, { policy, at: field("at") || undefined });
  const shown = listing.value;
  return (
    <Panel id="customers" title="Customers by usage">
      <Form verb="List" onSend={list} isBusy={shown?.state === "reading"}>
        <Select label="Policy" options={policies} value={policy} onChoose={choose} />
        <Field label="Date (empty for now)" name="at" type={hasWholeDays ? "date" : "datetime-local"} />
      </Form>
      {!shown && (
        <small>Rank every key by what it used in its window. This makes one object call for each.</small>
      )}
      {shown && (shown.state === "whole" ? <Ranking {...shown} /> : <Unfinished listing={shown} />)}
    </Panel>
  );
}

function Unfinished({ listing }: { listing: Listing }) {
  const found = `${counted(listing.pages.flat().length, "customer")} of ${listing.question.policy}`;
  const error = listing.state === "failed" ? listing.error : undefined;
  // A mistake in the question does not go away by itself.
  if (statusOf(error) === 400) return <Failure error={error} />;
  const isReading = listing.state === "reading";
  return (
    <>
      <Failure error={error && new Error(`A page of the list failed: ${causeOf(error)}.`)} />
      {isReading && <progress aria-label="Reading the list" />}
      <div class="pair">
        <small>
          {isReading ? `Read ${found} so far…` : `Stopped after ${found}. Only a whole list is shown.`}
        </small>
        <Button
          text={isReading ? "Stop" : "Go on"}
          onClick={isReading ? stopListing : () => continueListing(client.value as Client, listing)}
        />
      </div>
    </>
  );
}

function Ranking({ ranked, ...progress }: Progress & { ranked: KeyUsage[] }) {
  const { policy, at } = progress.question;
  const zone = zoneOf(policy);
  const totals = useMemo(() => totalsOf(ranked), [ranked]);
  const when = at ? `on ${at.replace("T", " at ")} (${zone})` : `as of ${formatTime(progress.startedAtMs)}`;
  const rowOf = (entry: KeyUsage, index: number) => (
    <WindowRow
      window={entry}
      title={[
        <span class="place">{formatCount(index + 1)}</span>,
        <KeyLink name={entry.key} client={entry.client} />,
        entry.client && `, client ${entry.client}`,
      ]}
      note={formatDates(entry, zone)}
    />
  );
  return (
    <div class="result divided">
      <div class="pair">
        <p role="status">
          <b>{counted(ranked.length, "customer")}</b> of {policy}, {when}
        </p>
        {ranked.length > 0 && <Button text="Download CSV" onClick={() => download(progress)} />}
      </div>
      {ranked.length > 0 ? (
        <Legend figures={totals} />
      ) : (
        <small>No kept window around that time has any usage.</small>
      )}
      <Paged items={ranked} rowOf={rowOf} />
    </div>
  );
}

function totalsOf(entries: KeyUsage[]): Figure[] {
  const sum = (field: "used" | "fromTopUps" | "overage") =>
    entries.reduce((sum, entry) => sum + entry[field], 0);
  return [
    ["Used", sum("used")],
    ["From top-ups", sum("fromTopUps"), "fromTopUps"],
    ["Overage", sum("overage"), "overage"],
  ];
}

/** The rows are in the order in which Weir listed them, so the file is the one that `weir list-usage --csv` prints. */
function download({ question: { policy, at }, pages, startedAtMs }: Progress): void {
  const href = URL.createObjectURL(new Blob([usageCsv(pages.flat())], { type: "text/csv;charset=utf-8" }));
  const when = at ?? `${new Date(startedAtMs).toISOString().slice(0, 16)}Z`;
  const name = `${policy}-usage-${when.replace(":", "")}.csv`;
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_LASTS_MS);
}
