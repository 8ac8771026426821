import type { Rate } from "../algorithms/rate.ts";
import type { Amendment, StatedChange } from "../config/policy-change.ts";
import type { Failure } from "../error.ts";

/* What Workers and the monitor say to each other about controls. A release may only add to it. */

/** `null` as an end time means never. */
export interface Ban {
  address: string;
  endsAtMs: number | null;
}

export interface Brake {
  rate: Rate;
  endsAtMs: number | null;
}

/** The monitor knows no configuration. Each Worker lays a change over its own, so the change outlasts a deploy. */
export interface PolicyChange {
  policy: string;
  change: StatedChange;
  endsAtMs: number | null;
}

/** What admins have put in force for everybody, without a deploy. */
export interface Controls {
  /** This number rises with every change. */
  revision: number;
  bans: Ban[];
  brake: Brake | null;
  /** A policy has an entry for each of its change's stages, which stages.ts explains. */
  changes?: PolicyChange[];
}

/** The monitor's answer to a Worker that has said which revision it holds. */
export interface News {
  /** How long to leave before asking again. */
  intervalMs: number;
  /** The controls are sent only if they differ from that revision. */
  controls?: Controls;
}

export interface ControlsProtocol {
  ban(address: string, durationMs: number | null): Promise<Controls | Failure>;
  unban(address: string): Promise<Controls>;
  brake(rate: Rate | null, durationMs: number | null): Promise<Controls>;
  /** Replaces the whole change. Only a Worker of the last release passes anything but `null`. */
  setPolicy(policy: string, change: StatedChange | null, durationMs: number | null): Promise<Controls>;
  amendPolicy(amendment: Amendment): Promise<Controls>;
}

export const isInForce = ({ endsAtMs }: { endsAtMs: number | null }, nowMs: number) =>
  nowMs < (endsAtMs ?? Infinity);
