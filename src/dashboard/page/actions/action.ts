import type { Client } from "../../../client/client.ts";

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
  /** Only a change that lasts for a time has this. */
  lasts?: Lifetime;
  /** Whether the change turns traffic away, or cannot be undone. */
  isDrastic?: boolean;
  perform(weir: Client, duration: string): Promise<Result>;
}

export interface Lifetime {
  suggested: string;
  /** What the change takes the place of. Its end stays, unless another duration is typed. */
  replaces?: { endsAtMs: number | null } | null;
  /** Weir keeps the end by itself when it is given no duration. */
  isKeptByWeir?: boolean;
}

/** What came of a change. It is worded from Weir's answer, so that it is true. */
export interface Result {
  message: string;
  /** What is left to do. A result that has this stays in sight until it is dismissed. */
  warning?: string | false;
}

/** The duration that Weir is given for what was typed, where nothing means "keep the end". */
export function durationOf(
  typed: string,
  { suggested, replaces, isKeptByWeir }: Lifetime,
  nowMs: number,
): string {
  if (typed.trim() || !replaces || isKeptByWeir) return typed.trim();
  if (replaces.endsAtMs === null) return "forever";
  return replaces.endsAtMs > nowMs ? `${replaces.endsAtMs - nowMs}ms` : suggested;
}
