import { type Controls, inForce, NO_CONTROLS } from "../model/controls.ts";

/** An isolate may decide under controls that were replaced this long ago, and let one request pass under these. */
const LAG_MS = 5000;
const HEAD_START_MS = 63_000;
/** An isolate hears the news within this time of a request. */
const REPORT_MS = 2500;

interface Listener {
  /** It holds at least this version. */
  least: number;
  requestsMs: number[];
  /** The version under which a request last went ahead of the news. */
  headStart?: number;
}

/** Which of the controls each isolate may be obeying, by "How soon they take effect" in docs/controls.md. */
export class Obedience {
  readonly #versions = [{ sinceMs: -Infinity, controls: NO_CONTROLS }];
  readonly #listeners = new Map<object, Listener>();

  latest(nowMs: number): Controls {
    return inForce(this.#versions.at(-1)?.controls ?? NO_CONTROLS, nowMs);
  }

  /** The isolate that makes a change obeys it at once. */
  change(isolate: object, controls: Controls, nowMs: number): void {
    this.#versions.push({ sinceMs: nowMs, controls });
    this.#listenerOf(isolate).least = this.#versions.length - 1;
  }

  /**
   * Returns what is wrong with an answer under the latest controls, unless it is right under some that the isolate may
   * hold. `kind` says whether it was a decision that let its request pass, another decision, or a charge or a read.
   */
  judge(
    isolate: object,
    nowMs: number,
    kind: "pass" | "refusal" | "charge" | "read",
    flawUnder: (controls: Controls) => string | undefined,
  ): string | undefined {
    const listener = this.#listenerOf(isolate);
    const versionAt = (atMs: number) => this.#versions.findLastIndex(({ sinceMs }) => sinceMs < atMs);
    const reportedMs = listener.requestsMs.findLast((atMs) => atMs + REPORT_MS < nowMs) ?? -Infinity;
    listener.least = Math.max(listener.least, versionAt(reportedMs), versionAt(nowMs - HEAD_START_MS));
    if (kind === "pass" || kind === "refusal") listener.requestsMs.push(nowMs);

    const flaws = this.#versions
      .slice(listener.least)
      .map(({ controls }) => flawUnder(inForce(controls, nowMs)));
    const newest = listener.least + flaws.findLastIndex((flaw) => !flaw);
    if (newest < listener.least) return flaws.at(-1);
    if (kind === "charge" || newest >= versionAt(nowMs - LAG_MS)) return undefined;
    if (kind !== "pass" || listener.headStart === newest)
      return `${flaws.at(-1)}, as it had not waited for the news`;
    listener.headStart = newest;
    return undefined;
  }

  /** A new isolate obeys all that was made before its first request. */
  #listenerOf(isolate: object): Listener {
    const listener = this.#listeners.get(isolate) ?? { least: this.#versions.length - 1, requestsMs: [] };
    this.#listeners.set(isolate, listener);
    return listener;
  }
}
