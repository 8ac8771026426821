import { useLayoutEffect, useRef, useState } from "hono/jsx/dom";
import { type Action, durationOf, type Lifetime } from "./actions/action.ts";
import { Failure, Field, Form } from "./forms.tsx";
import { refreshAll } from "./live.ts";
import { Note, TimeLeft, Warning } from "./parts.tsx";
import { useSession } from "./session.ts";
import type { Notice } from "./toasts.tsx";

interface Props {
  choices: Action[];
  notify(notice: Notice): void;
  onClose(): void;
}

/**
 * Every change goes through this dialog. It stays open on a failure, so that nothing typed is lost. Closing it cannot
 * call back a change that is on its way, so the result then comes as a notice.
 */
export function Confirm({ choices, notify, onClose }: Props) {
  const { weir } = useSession();
  const dialog = useRef<HTMLDialogElement>(null);
  const [action, choose] = useState(choices[0] as Action);
  const [{ isBusy, error }, setState] = useState<{ isBusy?: boolean; error?: Error }>({});
  useLayoutEffect(() => show(dialog.current as HTMLDialogElement, onClose), []);

  async function send(typed: string) {
    if (isBusy) return;
    setState({ isBusy: true });
    try {
      notify(await action.perform(weir, action.lasts ? durationOf(typed, action.lasts, Date.now()) : ""));
      dialog.current?.close();
    } catch (error) {
      const what = [action.verb, action.subject].filter(Boolean).join(": ");
      if (dialog.current?.open) setState({ error: error as Error });
      else notify({ message: `“${what}” failed.`, warning: (error as Error).message });
    }
    // Even a change that failed may have taken effect.
    refreshAll();
  }

  return (
    <dialog ref={dialog} aria-labelledby="confirm-title" aria-describedby="confirm-effect">
      <h2 id="confirm-title">{action.title}</h2>
      {action.subject && <code class="subject">{action.subject}</code>}
      <Form onSend={(field) => send(field("duration"))}>
        {choices.length > 1 && (
          <fieldset class="choices" disabled={isBusy}>
            {choices.map((one) => (
              <label key={one.choice}>
                <input type="radio" name="choice" checked={one === action} onChange={() => choose(one)} />
                {one.choice}
              </label>
            ))}
          </fieldset>
        )}
        <p id="confirm-effect">{action.effect}</p>
        <Warning text={action.warning} />
        {action.lasts && <Duration {...action.lasts} />}
        <Failure error={error} />
        {isBusy && <Note>The change is on its way. Closing this does not stop it.</Note>}
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            {isBusy ? "Close" : "Cancel"}
          </button>
          <button type="submit" class={action.isDrastic ? "drastic" : "primary"} aria-busy={String(isBusy)}>
            {action.verb}
          </button>
        </footer>
      </Form>
    </dialog>
  );
}

function Duration({ suggested, replaces }: Lifetime) {
  return (
    <div class="field full">
      <Field
        label="For how long (15m, 2 hours, 7d or forever)"
        name="duration"
        value={replaces ? "" : suggested}
        placeholder={replaces ? "unchanged" : ""}
        required={!replaces}
      />
      {replaces && (
        <Note>
          Leave this empty to keep the end as it is: <TimeLeft endsAtMs={replaces.endsAtMs} />.
        </Note>
      )}
    </div>
  );
}

function show(dialog: HTMLDialogElement, onClose: () => void): void {
  const opener = document.activeElement;
  const surroundings = opener?.closest<HTMLElement>("section, main");
  dialog.addEventListener("close", () => {
    // The browser gives the focus back to the field that opened the dialog, but Chromium leaves the caret behind in the
    // dialog. That field would then ignore Backspace and Ctrl+A.
    const { activeElement } = document;
    if (activeElement instanceof HTMLInputElement) {
      activeElement.blur();
      activeElement.focus();
    }
    if (opener && surroundings) catchFocus(opener, surroundings);
    onClose();
  });
  dialog.showModal();
  const duration = dialog.querySelector<HTMLInputElement>("[name=duration]");
  duration?.focus();
  duration?.select();
}

/** A button such as Lift goes away with what it ended, once the page has heard. The focus then stays in that part of it. */
function catchFocus(opener: Element, surroundings: HTMLElement): void {
  const observer = new MutationObserver(look);
  function look() {
    if (document.activeElement === opener) return;
    observer.disconnect();
    if (document.activeElement === document.body && !opener.isConnected)
      surroundings.focus({ preventScroll: true });
  }
  observer.observe(surroundings, { childList: true, subtree: true });
  look();
}
