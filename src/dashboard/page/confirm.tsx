import { signal } from "@preact/signals";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Client } from "../../client/client.ts";
import { type Action, proposed, type Result } from "./actions.tsx";
import { Button, Field, type Fields, Form } from "./forms.tsx";
import { client, refreshAll } from "./live.ts";
import { TimeLeft, Warning } from "./parts.tsx";

const SHOWN_MS = 6000;

const results = signal<Result[]>([]);
const dismiss = (result: Result) => (results.value = results.value.filter((other) => other !== result));

/** A plain success goes by itself, or when the next result comes. */
function notify(result: Result): void {
  results.value = [...results.value.filter(({ warning }) => warning), result];
  if (!result.warning) setTimeout(dismiss, SHOWN_MS, result);
}

export const Results = () => (
  <div class="toasts" role="status">
    {results.value.map((result) => (
      <div key={result} class={result.warning ? "banner warning" : "banner changed"}>
        <p>
          {result.message} <strong>{result.warning}</strong>
        </p>
        {result.warning && <Button text="Dismiss" onClick={() => dismiss(result)} />}
      </div>
    ))}
  </div>
);

/**
 * Every change goes through this dialog. It stays open on a failure, so that nothing typed is lost. Closing it cannot
 * call back a change that is on its way, so a failure then comes as a result.
 */
export function Confirm({ choices }: { choices: Action[] }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [action, choose] = useState(choices[0] as Action);
  const [isBusy, setIsBusy] = useState(false);
  const { title, subject, effect, warning, verb, lasts, replaces } = action;
  useLayoutEffect(() => show(dialog.current as HTMLDialogElement), []);

  async function send(field: Fields) {
    if (isBusy) return;
    setIsBusy(true);
    try {
      const duration = field("duration").trim() || durationToKeepEnd(action);
      notify(await action.perform(client.value as Client, duration));
      dialog.current?.close();
    } catch (error) {
      if (dialog.current?.open) throw error;
      const what = subject ? `${verb}: ${subject}` : verb;
      notify({ message: `“${what}” failed.`, warning: (error as Error).message });
    } finally {
      setIsBusy(false);
      // Even a change that failed may have taken effect.
      refreshAll();
    }
  }

  return (
    <dialog ref={dialog} class="panel" aria-labelledby="confirm-title" aria-describedby="confirm-effect">
      <h2 id="confirm-title">{title}</h2>
      {subject && <code class="subject">{subject}</code>}
      <Form onSend={send} verb={verb} look={action.isDrastic ? "primary danger" : "primary"} isBusy={isBusy}>
        <fieldset disabled={isBusy} hidden={choices.length === 1}>
          {choices.map((one) => (
            <label class="choice">
              <input type="radio" name="choice" checked={one === action} onChange={() => choose(one)} />
              {one.choice}
            </label>
          ))}
        </fieldset>
        <p id="confirm-effect">{effect}</p>
        <Warning text={warning} />
        {lasts && (
          <Field
            label="For how long (15m, 2 hours, 7d or forever)"
            name="duration"
            {...(replaces ? { placeholder: "unchanged" } : { value: lasts, required: true })}
          />
        )}
        {replaces && (
          <small>
            Leave this empty to keep the end as it is: <TimeLeft of={replaces} />.
          </small>
        )}
        {isBusy && <small>The change is on its way. Closing this does not stop it.</small>}
        <Button text={isBusy ? "Close" : "Cancel"} onClick={() => dialog.current?.close()} />
      </Form>
    </dialog>
  );
}

function durationToKeepEnd({ lasts = "", replaces, isKeptByWeir }: Action): string {
  if (!replaces || isKeptByWeir) return "";
  if (replaces.endsAtMs === null) return "forever";
  const leftMs = replaces.endsAtMs - Date.now();
  return leftMs > 0 ? `${leftMs}ms` : lasts;
}

function show(dialog: HTMLDialogElement): void {
  dialog.addEventListener("close", () => {
    // The browser gives the focus back to the field that opened the dialog, but Chromium leaves the caret behind in the
    // dialog. That field would then ignore Backspace and Ctrl+A.
    const { activeElement } = document;
    if (activeElement instanceof HTMLInputElement) {
      activeElement.blur();
      activeElement.focus();
    }

    proposed.value = undefined;
  });
  dialog.showModal();
  const duration = dialog.querySelector<HTMLInputElement>("[name=duration]");
  duration?.focus();
  duration?.select();
}
