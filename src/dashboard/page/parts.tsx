import type { Child } from "hono/jsx";
import type { Action } from "./actions/action.ts";
import { causeOf, statusOf } from "./answers.ts";
import { formatTime, formatTimeLeft } from "./format.ts";
import { Failure } from "./forms.tsx";
import { type Live, useNowMs } from "./live.ts";
import { isShadow } from "./policies.ts";
import { useSession } from "./session.ts";

export function Panel(props: { id: string; title: string; aside?: Child; children: Child }) {
  return (
    <section id={props.id} class="panel" tabindex={-1} aria-labelledby={`${props.id}-title`}>
      <header>
        <h2 id={`${props.id}-title`}>{props.title}</h2>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
}

export function Note({ children }: { children: Child }) {
  return <p class="note">{children}</p>;
}

export function Warning({ text }: { text?: string | false }) {
  return text ? <p class="callout warning">{text}</p> : null;
}

/** Says why a panel's answer is missing or old. While it is live, this is nothing. */
export function Staleness({ live: { error, answeredAtMs, freshness } }: { live: Live<unknown> }) {
  if (freshness !== "stale") return null;
  if (statusOf(error) === 400) return <Failure error={error} />;
  const since = answeredAtMs ? `Not live since ${formatTime(answeredAtMs)}` : "No answer yet";
  return <Warning text={`${since}: ${error ? causeOf(error) : "waiting for Weir"}.`} />;
}

/** A button that proposes a change. A read-only page has none. */
export function Propose({
  action,
  label,
  children,
}: {
  action(): Action | Action[];
  label?: string;
  children: Child;
}) {
  const { propose, isReadOnly } = useSession();
  return isReadOnly ? null : (
    <button type="button" aria-label={label} onClick={() => propose(...[action()].flat())}>
      {children}
    </button>
  );
}

export function KeyLink({ name, text = name }: { name: string; text?: string }) {
  const { lookUp } = useSession();
  return (
    <button type="button" class="key" title={`Look up ${name}`} onClick={() => lookUp(name)}>
      {text}
    </button>
  );
}

/** A policy's name. One in shadow mode refuses nobody, so it is marked wherever it is named. */
export function PolicyName({ name }: { name: string }) {
  return (
    <span>
      <b>{name}</b>
      {isShadow(useSession().config, name) && <span class="tag warning beside">Shadow</span>}
    </span>
  );
}

export function TimeLeft({ endsAtMs }: { endsAtMs: number | null }) {
  return <span class="time-left">{formatTimeLeft(endsAtMs, useNowMs())}</span>;
}

export function Brand() {
  return (
    <h1>
      <img src="/_weir/dashboard/icon.svg" alt="" width="26" height="26" />
      Weir
    </h1>
  );
}
