import type { History } from "../history.ts";

const MAX_ENTRIES = 24;
const MAX_ENTRY_LENGTH = 700;

/** What a judge of the wire has lately seen of each key. It becomes the timeline of what the judge finds. */
export class Journal {
  readonly #history: History;
  readonly #clock: { now(): number };
  readonly #entries = new Map<string, [atMs: number, label: string, detail: unknown][]>();

  constructor(history: History, clock: { now(): number }) {
    this.#history = history;
    this.#clock = clock;
  }

  note(key: string, label: string, detail?: unknown): void {
    const entries = this.#entries.get(key) ?? [];
    this.#entries.set(key, entries);
    if (entries.push([this.#clock.now(), label, detail]) > MAX_ENTRIES) entries.shift();
  }

  count(name: string): void {
    this.#history.judged[name] = (this.#history.judged[name] ?? 0) + 1;
  }

  /** One fault leads to many wrong answers, so only a world's first is kept. */
  report(key: string, message: string): void {
    if (this.#history.findings.length > 0) return;
    const events = (this.#entries.get(key) ?? []).map(([atMs, label, detail]): [number, string] => [
      atMs,
      `${label} ${JSON.stringify(detail)?.replaceAll('"', "") ?? ""}`.slice(0, MAX_ENTRY_LENGTH),
    ]);
    this.#history.findings.push({ key, message, atMs: this.#clock.now(), events });
  }
}
