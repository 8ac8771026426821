import { signal } from "@preact/signals";
import type { Client } from "../../client/client.ts";
import { Button } from "./forms.tsx";
import { isReadOnly } from "./session.ts";

/** A change, with the words that ask for its confirmation. */
export interface Action {
  title: string;
  /** What sets it apart from the other actions in the same dialog. */
  choice?: string;
  /** Who or what the change applies to. */
  subject?: string;
  effect: string;
  /** Why the change may not do what is meant. */
  warning?: string | false;
  verb: string;
  /** The duration to suggest. Only a change that lasts for a time has one. */
  lasts?: string;
  /** What the change takes the place of. Its end stays, unless another duration is typed. */
  replaces?: { endsAtMs: number | null } | null;
  /** Weir keeps that end by itself when it is given no duration. */
  isKeptByWeir?: boolean;
  /** Whether the change turns traffic away, or cannot be undone. */
  isDrastic?: boolean;
  perform(weir: Client, duration: string): Promise<Result>;
}

/** What came of a change. It is worded once Weir has answered, so that it is true. */
export interface Result {
  message: string;
  /** What is left to do. A result that has this stays in sight until it is dismissed. */
  warning?: string | false;
}

/** Makes a result of Weir's answer, with any warning that it has. */
export const say = (message: string) => (answer: object) => ({
  message,
  warning: (answer as Result).warning,
});

/** What waits to be confirmed. If there are several, the dialog offers a choice and starts with the first. */
export const proposed = signal<Action[]>();
export const propose = (choices: Action | Action[]) => (proposed.value = [choices].flat());

type ProposeProps = { text: string; label?: string; look?: string; action(): Action | Action[] };

/** A button that proposes a change. A read-only page has none. */
export const Propose = ({ text, label, look, action }: ProposeProps) =>
  !isReadOnly() && <Button text={text} class={look} aria-label={label} onClick={() => propose(action())} />;
