import type { Rate } from "../algorithms/rate.ts";
import { MAX_BANS } from "../bounds.ts";
import type { Clock } from "../clock.ts";
import type { Amendment, StatedChange } from "../config/policy-change.ts";
import type { Failure } from "../error.ts";
import { type Controls, inForceAt, NO_CONTROLS } from "./protocol.ts";
import { amend, changesTo } from "./stages.ts";

const FORMAT = 1;
const RECORD = "controls";

/** The part of a Durable Object's storage that is used here. */
interface Records {
  get<Value>(name: string): Value | undefined;
  put(name: string, value: unknown): void;
}

/** The authoritative controls, as one record in the monitor's storage. */
export class ControlStore {
  readonly #kv: Records;
  readonly #clock: Clock;
  #controls: Controls;

  /** Throws on a format from a later release. Workers then keep what they know, and the record is left intact. */
  constructor(kv: Records, clock: Clock) {
    const empty = { version: FORMAT, ...NO_CONTROLS };
    const { version, ...controls } = kv.get<Controls & { version: number }>(RECORD) ?? empty;
    if (version !== FORMAT)
      throw new Error(`the controls are stored in format ${version}, and this release reads ${FORMAT}`);
    this.#kv = kv;
    this.#clock = clock;
    this.#controls = controls;
  }

  /** The controls in force, for a Worker that does not hold them already. */
  unlessKnown(revision: number): Controls | undefined {
    return revision === this.#controls.revision ? undefined : this.inForce();
  }

  inForce(): Required<Controls> {
    return inForceAt(this.#controls, this.#clock.now());
  }

  ban(address: string, durationMs: number | null): Controls | Failure {
    const others = this.#bansBut(address);
    if (others.length >= MAX_BANS) {
      const detail = `address: there are ${MAX_BANS} bans already; lift some, or ban a range`;
      return { error: { status: 400, detail } };
    }
    return this.#save({ bans: [...others, { address, endsAtMs: this.#endOf(durationMs) }] });
  }

  unban(address: string): Controls {
    return this.#save({ bans: this.#bansBut(address) });
  }

  brake(rate: Rate | null, durationMs: number | null): Controls {
    return this.#save({ brake: rate && { rate, endsAtMs: this.#endOf(durationMs) } });
  }

  setPolicy(policy: string, change: StatedChange | null, durationMs: number | null): Controls {
    return this.amendPolicy({ policy, fields: change ?? {}, durationMs }, { replaces: true });
  }

  amendPolicy(amendment: Amendment, { replaces = false } = {}): Controls {
    const { changes } = this.inForce();
    const earlier = changesTo(changes, amendment.policy);
    const amended = amend(replaces ? [] : earlier, amendment, this.#clock.now());
    return this.#save({ changes: [...changes.filter((one) => !earlier.includes(one)), ...amended] });
  }

  #bansBut(address: string) {
    return this.inForce().bans.filter((ban) => ban.address !== address);
  }

  #save(part: Partial<Controls>): Controls {
    // The revision follows the clock, so that Workers still take changes from a monitor whose storage was deleted.
    const revision = Math.max(this.#controls.revision + 1, this.#clock.now());
    this.#controls = { ...this.inForce(), ...part, revision };
    this.#kv.put(RECORD, { ...this.#controls, version: FORMAT });
    return this.#controls;
  }

  #endOf(durationMs: number | null): number | null {
    return durationMs === null ? null : this.#clock.now() + durationMs;
  }
}
