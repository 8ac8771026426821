import { useEffect, useRef } from "hono/jsx/dom";
import { covering } from "../../../controls/ranges.ts";
import { isBlank } from "../../../operations/key-report.ts";
import type { KeyReport } from "../answers.ts";
import { inspectKey, type KeyQuestion } from "../find-key.ts";
import { Field, Form } from "../forms.tsx";
import { useLive } from "../live.ts";
import { KeyLink, Note, Panel, Staleness, Warning } from "../parts.tsx";
import { useSession } from "../session.ts";
import { KeyActions } from "./key-actions.tsx";
import { KeyState } from "./key-state.tsx";

export function KeyLookup({
  question,
  onAsk,
}: {
  question?: KeyQuestion;
  onAsk(question: KeyQuestion): void;
}) {
  const { weir, isReadOnly } = useSession();
  const live = useLive(question, (asked) => inspectKey(weir, asked));
  const { answer: report, freshness } = live;
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (!question || question.isTyped || !input.current) return;
    input.current.value = question.text;
    const panel = input.current.closest("section");
    panel?.querySelector("button")?.focus({ preventScroll: true });
    panel?.scrollIntoView();
  }, [question]);

  return (
    <Panel id="key" title="Look up a key">
      <Form onSend={(field) => onAsk({ text: field("key"), isTyped: true })}>
        <Field ref={input} label="Key, address or account" name="key" placeholder="192.0.2.7" required />
        <button type="submit" aria-busy={String(question && freshness === "loading")}>
          Look up
        </button>
      </Form>
      <Staleness live={live} />
      {!question && <Note>See what a key has used, and its blocks, plan, top-ups and own rates.</Note>}
      {question && report && (
        <div key={report.key} class={`result ${freshness}`} inert={freshness === "loading"}>
          <code class="subject">{report.key}</code>
          {freshness !== "loading" && report.key !== question.text && (
            <Note>
              This is the key for what you typed. You can also look up exactly{" "}
              <KeyLink name={question.text} text={`“${question.text}”`} />
            </Note>
          )}
          <Warning text={report.warning} />
          <Banned name={report.key} />
          <KeyState report={report} />
          <Relatives report={report} />
          {!isReadOnly && <KeyActions report={report} />}
        </div>
      )}
    </Panel>
  );
}

/** A ban is on an address and not on a key, but it is what refuses this key's requests. */
function Banned({ name }: { name: string }) {
  const [, address = ""] = /(?:^|\|)ip:([^|]+)/.exec(name) ?? [];
  const [ban] = covering(useSession().recent?.bans ?? [], address);
  return <Warning text={ban && `The ban on ${ban.address} turns this address away before any limit.`} />;
}

/** The other keys that may be meant: other spellings, and refused keys that combine this one with more. */
function Relatives({ report }: { report: KeyReport }) {
  const { recent } = useSession();
  const { suggestions = [] } = report;
  const parts = [report.key, ...suggestions.map(({ key }) => key)];
  const combined = (recent?.topRefused ?? []).filter(({ key }) =>
    key.split("|").some((part) => parts.includes(part)),
  );
  const spellings = isBlank(report) || report.warning ? suggestions.filter(({ needs }) => !needs) : [];
  const keys = new Set([...combined, ...spellings].map(({ key }) => key).filter((key) => key !== report.key));
  const needsAddress = report.warning && suggestions.some(({ needs }) => `${needs}` === "ip");
  return (
    <div class="relatives">
      {keys.size > 0 && <Note>You may mean:</Note>}
      {Array.from(keys, (key) => (
        <KeyLink key={key} name={key} />
      ))}
      {needsAddress && <Note>To find a combined key, type the visitor's address after the account.</Note>}
    </div>
  );
}
