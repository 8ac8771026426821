import type { Rate } from "../algorithms/rate.ts";
import type { ByOrigin } from "../by-origin.ts";
import type { Amendment, StatedChange } from "../config/policy-change.ts";
import type { Failure } from "../error.ts";
import type { LoadNews } from "../overload/protocol.ts";

/* What Workers and the monitor say to each other about controls. A release may only add to it. */

/** `null` as an end time means never. */
type Ending<Control> = Control & { endsAtMs: number | null };

export type Brake = Ending<{ rate: Rate }>;
/** The monitor knows no configuration. Each Worker lays a change over its own, so the change outlasts a deploy. */
export type PolicyChange = Ending<{ policy: string; change: StatedChange }>;

/** What admins have put in force for everybody, without a deploy. */
export interface Controls {
  /** This number rises with every change. */
  revision: number;
  bans: Ending<{ address: string }>[];
  brake: Brake | null;
  /** A policy has an entry for each time at which some of its change ends, as stages.ts explains. */
  changes?: PolicyChange[];
}

export const NO_CONTROLS: Required<Controls> = { revision: 0, bans: [], brake: null, changes: [] };

/** The monitor's answer to a Worker that has said which revision it holds. */
export interface News {
  /** How long to leave before asking again. */
  intervalMs: number;
  /** The controls are sent only if they differ from that revision. */
  controls?: Controls;
  /** These answer the reports of the origins' load. */
  load?: LoadNews;
  loads?: ByOrigin<LoadNews>;
}

export interface ControlsProtocol {
  ban(address: string, durationMs: number | null): Promise<Controls | Failure>;
  unban(address: string): Promise<Controls>;
  brake(rate: Rate | null, durationMs: number | null): Promise<Controls>;
  /** Replaces the whole change. Only a Worker of the last release passes anything but `null`. */
  setPolicy(policy: string, change: StatedChange | null, durationMs: number | null): Promise<Controls>;
  amendPolicy(amendment: Amendment): Promise<Controls>;
}

/** The controls that have not ended. */
export function inForceAt(
  { revision, bans, brake, changes = [] }: Controls,
  nowMs: number,
): Required<Controls> {
  const lasts = ({ endsAtMs }: Ending<object>) => nowMs < (endsAtMs ?? Infinity);
  return {
    revision,
    bans: bans.filter(lasts),
    brake: brake && lasts(brake) ? brake : null,
    changes: changes.filter(lasts),
  };
}
