import { useState } from "hono/jsx/dom";
import type { Result } from "./actions/action.ts";

export type Notice = Result;

const SHOWN_MS = 6000;
let lastId = 0;

/** The results of recent changes. A plain success goes by itself, or when the next result comes. */
export function useNotices() {
  const [notices, setNotices] = useState<(Notice & { id: number })[]>([]);
  const dismiss = (id: number) => setNotices((all) => all.filter((notice) => notice.id !== id));
  function notify(notice: Notice) {
    const id = ++lastId;
    setNotices((all) => [...all.filter(({ warning }) => warning), { ...notice, id }]);
    if (!notice.warning) setTimeout(() => dismiss(id), SHOWN_MS);
  }
  return { notices, notify, dismiss };
}

export function Toasts({ notices, dismiss }: ReturnType<typeof useNotices>) {
  return (
    <div class="toasts" role="status">
      {notices.map(({ id, message, warning }) => (
        <div key={String(id)} class={warning ? "banner warning" : "toast"}>
          <p>
            {message} {warning && <strong>{warning}</strong>}
          </p>
          {warning && (
            <button type="button" onClick={() => dismiss(id)}>
              Dismiss
            </button>
          )}
        </div>
      ))}
    </div>
  );
}
