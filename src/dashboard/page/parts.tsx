import type { ComponentChildren as Children } from "preact";
import { formatCount } from "../../wording.ts";
import { causeOf, statusOf } from "./answers.ts";
import { formatSpan, formatTime } from "./format.ts";
import { type Live, nowMs } from "./live.ts";
import { isShadow } from "./session.ts";

export function Panel(props: { id: string; title: string; aside?: Children; children: Children }) {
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

interface RowProps {
  title: Children;
  /** This goes at the end of the title's line. */
  figure?: Children;
  /** How much of a bar to fill, and with which of the theme's colours. */
  share?: number;
  color?: string;
  note?: Children;
  /** What goes between the note and the next row. */
  below?: Children;
  /** What goes beside the text, such as a button. */
  children?: Children;
}

/** One item of any list on the page. */
export const Row = ({ title, figure, share, color, note, below, children }: RowProps) => (
  <li>
    <div class="grows">
      <div class="pair">
        <p>{title}</p>
        {figure}
      </div>
      {color && <div class="meter" style={{ "--share": share, color: `var(--${color})` }} />}
      <small>{note}</small>
      {below}
    </div>
    {children}
  </li>
);

export const Tag = ({ tone = "", children }: { tone?: string; children: Children }) => (
  <span class={`tag ${tone}`}>{children}</span>
);

/** Only the title is announced to a screen reader, as the rest changes with each refresh. */
export const Banner = (props: { tone?: string; title: string; button?: Children; children: Children }) => (
  <div class={`banner ${props.tone ?? "warning"}`}>
    <div>
      <strong role={props.tone === "changed" ? "status" : "alert"}>{props.title}</strong> {props.children}
    </div>
    {props.button}
  </div>
);

export const Warning = ({ text }: { text?: string | false }) => text && <p class="callout warning">{text}</p>;

export const Failure = ({ error }: { error?: Error }) =>
  error && (
    <p class="callout danger failure" role="alert">
      {error.message}
    </p>
  );

/** Says why a panel's answer is missing or old. While it is live, this is nothing. */
export function Staleness({ error, answeredAtMs, freshness }: Live<unknown>) {
  if (freshness !== "stale") return null;
  if (statusOf(error) === 400) return <Failure error={error} />;
  const since = answeredAtMs ? `Not live since ${formatTime(answeredAtMs)}` : "No answer yet";
  return <Warning text={`${since}: ${error ? causeOf(error) : "waiting for Weir"}.`} />;
}

/** The attributes that put a dot before an element, in one of the theme's colours. */
export const dot = (color?: string) =>
  color && { "data-outcome": color, style: { "--dot": `var(--${color})` } };

export type Figure = [label: string, value: string | number, color?: string];

export const Legend = ({ title, figures }: { title?: string; figures: Figure[] }) => (
  <small class="legend">
    {title && <span>{title}</span>}
    {figures.map(([label, value, color]) => (
      <span {...dot(color)}>
        {label} <b>{typeof value === "number" ? formatCount(value) : value}</b>
      </span>
    ))}
  </small>
);

/** A policy's name. One in shadow mode refuses nobody, so it is marked wherever it is named. */
export const PolicyName = ({ name }: { name: string }) => (
  <>
    <b>{name}</b>
    {isShadow(name) && <Tag tone="warning">Shadow</Tag>}
  </>
);

export const TimeLeft = ({ of: { endsAtMs } }: { of: { endsAtMs: number | null } }) => (
  <time>{endsAtMs === null ? "with no end" : `${formatSpan(endsAtMs - nowMs.value)} left`}</time>
);

export const Brand = () => (
  <h1>
    <img src="/_weir/dashboard/icon.svg" alt="" width="26" height="26" /> Weir
  </h1>
);
