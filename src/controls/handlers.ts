import type { Config } from "../config/config.ts";
import { type Failure, unwrap } from "../error.ts";
import type { ControlOperations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import { layChange, requireConfigured } from "./changed-config.ts";
import type { LiveControls } from "./live-controls.ts";
import type { Controls, ControlsProtocol } from "./protocol.ts";
import { stateBrake, stateChanges } from "./state-controls.ts";

type Change = (monitor: ControlsProtocol) => Promise<Controls | Failure>;

/** `askMonitor` rejects with a `WeirError` if the monitor is off or fails. */
export function controlHandlers(
  askMonitor: (change: Change) => Promise<Controls | Failure>,
  live: LiveControls,
  configured: Config,
): Handlers<keyof ControlOperations> {
  /** The Worker that makes a change obeys it at once, without waiting for its next report. */
  async function make(change: Change): Promise<Controls> {
    const controls = unwrap(await askMonitor(change));
    live.adopt(controls);
    return controls;
  }

  /** A change outlasts a deploy that removes its policy, and can then still be ended. */
  async function requireEndable(policy: string): Promise<void> {
    if (configured.policies.find(policy)) return;
    const { changes } = await live.refresh();
    if (!changes.some((one) => one.policy.toLowerCase() === policy.toLowerCase()))
      requireConfigured(configured, policy);
  }

  return {
    async ban({ address, duration }) {
      return { bans: (await make((monitor) => monitor.ban(address, duration))).bans };
    },
    async unban({ address }) {
      return { bans: (await make((monitor) => monitor.unban(address))).bans };
    },
    async brake({ rate, duration }) {
      return { brake: stateBrake(await make((monitor) => monitor.brake(rate, duration))) };
    },
    async setPolicy({ policy, change, duration }) {
      if (change) layChange(configured, policy, change);
      else await requireEndable(policy);
      await make((monitor) => monitor.setPolicy(policy, change, duration));
      return { changes: stateChanges(live.inForce) };
    },
  };
}
