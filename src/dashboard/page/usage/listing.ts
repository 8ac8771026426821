import { signal } from "@preact/signals";
import type { Client } from "../../../client/client.ts";
import type { KeyUsage } from "../../../operations/usage.ts";

/* Reading all of a policy's customers. Each costs an object call, so this happens only when somebody asks for it. */

export interface Question {
  policy: string;
  /** A date or a time in the policy's zone. Without it, the list is of now. */
  at?: string;
}

/** What has been read so far, and where to go on. It is never shown as a list, as it would look whole. */
export interface Progress {
  question: Question;
  startedAtMs: number;
  pages: KeyUsage[][];
  cursor?: string;
}

export type Listing = Progress &
  (
    | { state: "reading" | "stopped" }
    | { state: "failed"; error: Error }
    | { state: "whole"; ranked: KeyUsage[] }
  );

export const listing = signal<Listing>();

export const startListing = (weir: Client, question: Question) =>
  continueListing(weir, { question, startedAtMs: Date.now(), pages: [] });

export async function continueListing(weir: Client, from: Progress): Promise<void> {
  const reading: Listing = { ...from, state: "reading" };
  listing.value = reading;
  const page = await weir.listUsage({ ...from.question, cursor: from.cursor }).catch((error: Error) => error);
  // Somebody has stopped this listing meanwhile, or begun another.
  if (listing.value !== reading) return;
  if (page instanceof Error) {
    listing.value = { ...from, state: "failed", error: page };
    return;
  }
  const pages = [...from.pages, page.keys];
  if (page.cursor !== null) return continueListing(weir, { ...from, pages, cursor: page.cursor });
  listing.value = { ...from, pages, state: "whole", ranked: pages.flat().sort((a, b) => b.used - a.used) };
}

export function stopListing(): void {
  if (listing.value?.state === "reading") listing.value = { ...listing.value, state: "stopped" };
}
