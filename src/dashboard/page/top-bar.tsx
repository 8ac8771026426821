import { Brand } from "./parts.tsx";
import { useSession } from "./session.ts";
import { SPANS, type Span } from "./spans.ts";

export type Status = "Live" | "Loading" | "Not live" | "Monitor off";

interface Props {
  status: Status;
  span: Span;
  onSpan(span: Span): void;
}

export function TopBar({ status, span, onSpan }: Props) {
  return (
    <header class="top-bar">
      <Brand />
      <span class="status" data-status={status}>
        {status}
      </span>
      {useSession().isReadOnly && (
        <span class="tag" title="You signed in with READ_TOKEN. Changes need ADMIN_TOKEN.">
          Read-only
        </span>
      )}
      <fieldset class="spans" aria-label="Time span" hidden={status === "Monitor off"}>
        {SPANS.map((choice) => (
          <button
            key={choice.duration}
            type="button"
            aria-pressed={choice === span ? "true" : "false"}
            onClick={() => onSpan(choice)}
          >
            {choice.duration}
          </button>
        ))}
      </fieldset>
      <button type="button" class="quiet" onClick={() => location.reload()}>
        Sign out
      </button>
    </header>
  );
}
