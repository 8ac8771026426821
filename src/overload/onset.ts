import type { OverloadSettings } from "../config/overload.ts";
import type { Load } from "./episode.ts";

const MIN_VISITORS = 3;
const FULL_FAILED_SHARE = 0.15;
/** Trouble with one kind of request is given this long to show itself in the others. */
const SPREAD_MS = 5000;
/** An answer to another kind that came in time excuses it for this long. */
const EXCUSED_MS = 60_000;

/** Decides when an origin that was well has become full. */
export class Onset {
  /** When the newest call that went well began, for the two kinds that had one last. */
  #well: { kind: string; beganAtMs: number }[] = [];
  #troubleSinceMs: number | undefined;

  isFull(load: Load, { maxDelayMs, maxInFlight = Infinity }: OverloadSettings, isKnown: boolean, nowMs: number): boolean {
    const { troubled, well } = load;
    const [newest, ...rest] = [...well, ...this.#well].sort((a, b) => b.beganAtMs - a.beganAtMs);
    const other = rest.find(({ kind }) => kind !== newest?.kind);
    this.#well = [newest ?? [], other ?? []].flat();
    if (load.inFlight > maxInFlight) return true;

    if (load.sentRate < 0.5) return false;
    if (load.delayMs <= maxDelayMs && load.failedShare <= FULL_FAILED_SHARE) return false;
    if (new Set(troubled.map(({ visitor }) => visitor)).size < MIN_VISITORS) return false;
    const troubledAtMs = Math.min(...troubled.map(({ beganAtMs }) => beganAtMs));
    if (!isKnown && load.failedShare <= FULL_FAILED_SHARE && newest && newest.beganAtMs > troubledAtMs + maxDelayMs / 2) return false;
    const kinds = new Set(troubled.map(({ kind }) => kind));
    if (kinds.size > 1) return true;
    const witness = this.#well.find(({ kind }) => !kinds.has(kind));
    return !witness || nowMs - witness.beganAtMs > EXCUSED_MS;
  }
}
