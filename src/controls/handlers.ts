import type { Config } from "../config/config.ts";
import type { Amendment } from "../config/policy-change.ts";
import { type Failure, unwrap, WeirError } from "../error.ts";
import type { ControlOperations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import { readRange } from "../rules/address.ts";
import { layChange, requireConfigured } from "./changed-config.ts";
import type { LiveControls } from "./live-controls.ts";
import type { Controls, ControlsProtocol, PolicyChange } from "./protocol.ts";
import { warningOfCover, warningOfSize } from "./ranges.ts";
import { amend, stagesOf } from "./stages.ts";
import { stateBrake, stateChanges } from "./state-controls.ts";

interface Monitor extends ControlsProtocol {
  history(durationMs: number): Promise<{ controls: Controls }>;
}

type Change = (monitor: Monitor) => Promise<Controls | Failure>;

/** `askMonitor` rejects with a `WeirError` if the monitor is off or fails. */
export function controlHandlers(
  askMonitor: <Answer>(call: (monitor: Monitor) => Promise<Answer>) => Promise<Answer>,
  live: LiveControls,
  configured: Config,
): Handlers<keyof ControlOperations> {
  /** The Worker that makes a change obeys it at once, without waiting for its next report. */
  async function make(change: Change): Promise<Controls> {
    const controls = unwrap(await askMonitor(change));
    live.adopt(controls);
    return controls;
  }

  /** Throws a 400 unless the change will fit at each of its stages. */
  function requireFit(earlier: PolicyChange[], amendment: Amendment): void {
    for (const [index, stage] of amend(earlier, amendment, Date.now()).entries()) {
      const outcome = layChange(configured, stage);
      if (!("fault" in outcome)) continue;
      const when = index > 0 ? "duration: the fields that last longer would not fit by themselves; " : "";
      throw new WeirError(400, when + outcome.fault);
    }
  }

  return {
    async ban({ address, duration }) {
      const { bans } = await make((monitor) => monitor.ban(address, duration));
      const warning = warningOfSize(readRange(address));
      return { bans, ...(warning && { warning }) };
    },
    async unban({ address }) {
      // The monitor answers a change with what is left, which does not tell whether there was such a ban.
      const { controls: before } = await askMonitor((monitor) => monitor.history(0));
      const { bans } = await make((monitor) => monitor.unban(address));
      const wasBanned = before.bans.some((ban) => ban.address === address);
      const warning = [
        !wasBanned && `There was no ban on exactly ${address}, so none was lifted.`,
        warningOfCover(address, bans, configured.settings.statedLists.deny),
      ]
        .filter(Boolean)
        .join(" ");
      return { bans, ...(warning && { warning }) };
    },
    async brake({ rate, duration }) {
      return { brake: stateBrake(await make((monitor) => monitor.brake(rate, duration))) };
    },
    async setPolicy({ policy, change: fields, duration: durationMs }) {
      const [earlier] = stagesOf((await live.refresh()).changes, policy);
      // A change outlasts a deploy that removes its policy, and can then still be ended.
      if (fields || !earlier) requireConfigured(configured, policy);
      // One that a deploy has left with a fault is not in force, so nothing of it is kept.
      const isFaulty = earlier && "fault" in earlier;
      if (fields) requireFit(earlier && !isFaulty ? earlier.stages : [], { policy, fields, durationMs });
      if (!fields || isFaulty) await make((monitor) => monitor.setPolicy(policy, null, null));
      if (fields) await make((monitor) => monitor.amendPolicy({ policy, fields, durationMs }));
      return { changes: stateChanges(live.inForce) };
    },
  };
}
