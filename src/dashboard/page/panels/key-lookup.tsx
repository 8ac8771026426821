import type { Client } from "../../../client/client.ts";
import { covering } from "../../../controls/ranges.ts";
import { Field, Form } from "../forms.tsx";
import { KeyLink, sought } from "../key-link.tsx";
import { live, REFRESH_MS } from "../live.ts";
import { Panel, Staleness, Warning } from "../parts.tsx";
import { isReadOnly, recent } from "../session.ts";
import { type FullReport, isUnknown, readKey } from "../usage/customer.ts";
import { KeyActions } from "./key-actions.tsx";
import { KeyState } from "./key-state.tsx";

/** Each past window is a row to read, and those are billed. So a key that has many is read less often. */
const MANY_WINDOWS = 100;
const SELDOM_MS = 60_000;

const liveReport = live(
  () => sought.value,
  async (weir, question) => {
    const { key, text, client } = question;
    const report = await (key ? readKey(weir, key, client) : findKey(weir, text.trim()));
    question.key = report.key;
    return report;
  },
  (report) => (report?.usages.some(({ history }) => history.length > MANY_WINDOWS) ? SELDOM_MS : REFRESH_MS),
);

/** Text under which nothing is stored leads to its one spelling that is in use, or else to the one that is certain. */
async function findKey(weir: Client, text: string): Promise<FullReport> {
  const asTyped = await readKey(weir, text);
  if (!isUnknown(asTyped)) return asTyped;
  const { suggestions = [], warning } = asTyped;
  const spellings = await Promise.all(spellingsOf(asTyped).map(({ key }) => readKey(weir, key)));
  const inUse = spellings.filter((report) => !isUnknown(report));
  const isCertain = ({ key }: FullReport) => warning && (suggestions.length === 1 || key.startsWith("ip:"));
  const [meant, rival] = inUse.length > 0 ? inUse : spellings.filter(isCertain);
  return meant && !rival ? meant : asTyped;
}

const spellingsOf = ({ suggestions = [] }: FullReport) => suggestions.filter(({ needs }) => !needs);

export function KeyLookup() {
  const { answer: report, freshness } = liveReport();
  const text = sought.value?.text;
  const isLoading = freshness === "loading";
  // A ban is on an address and not on a key, but it is what refuses this key's requests.
  const [ban] = covering(recent()?.bans ?? [], /(?:^|\|)ip:([^|]+)/.exec(report?.key ?? "")?.[1] ?? "");
  return (
    <Panel id="key" title="Look up a key">
      <Form
        onSend={(field) => (sought.value = { text: field("key") })}
        verb="Look up"
        isBusy={!!text && isLoading}
      >
        <Field label="Key, address or account" name="key" placeholder="192.0.2.7" required />
      </Form>
      <Staleness {...liveReport()} />
      {!text && <small>See what a key has used, and its blocks, plan, top-ups and own rates.</small>}
      {text && report && (
        <div key={report.key} class={`result ${freshness}`} inert={isLoading}>
          <code class="subject">{report.key}</code>
          {!isLoading && report.key !== text && (
            <small>
              This is the key for what you typed. You can also look up exactly{" "}
              <KeyLink name={text} text={`“${text}”`} />
            </small>
          )}
          <Warning text={report.warning} />
          <Warning text={ban && `The ban on ${ban.address} turns this address away before any limit.`} />
          <KeyState report={report} />
          <Relatives report={report} />
          {!isReadOnly() && <KeyActions report={report} />}
        </div>
      )}
    </Panel>
  );
}

/** The other keys that may be meant: other spellings, and refused keys that combine this one with more. */
function Relatives({ report }: { report: FullReport }) {
  const { suggestions = [] } = report;
  const parts = [report.key, ...suggestions.map(({ key }) => key)];
  const refused = recent()?.topRefused ?? [];
  const combined = refused.filter(({ key }) => key.split("|").some((part) => parts.includes(part)));
  const spellings = isUnknown(report) || report.warning ? spellingsOf(report) : [];
  const keys = new Set([...combined, ...spellings].map(({ key }) => key).filter((key) => key !== report.key));
  const needsAddress = report.warning && suggestions.some(({ needs }) => `${needs}` === "ip");
  return (
    <div class="relatives">
      {keys.size > 0 && <small>You may mean:</small>}
      {Array.from(keys, (key) => (
        <KeyLink key={key} name={key} />
      ))}
      {needsAddress && <small>To find a combined key, type the visitor's address after the account.</small>}
    </div>
  );
}
