import type { Config } from "../config/config.ts";
import type { Amendment } from "../config/policy-change.ts";
import { type Failure, unwrap, WeirError } from "../error.ts";
import type { ControlOperations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import { readRange } from "../rules/address.ts";
import { stateBrake } from "./brake.ts";
import { layChanges } from "./changed-config.ts";
import type { LiveControls } from "./live-controls.ts";
import type { Controls, ControlsProtocol, PolicyChange } from "./protocol.ts";
import { warningOfCover, warningOfSize } from "./ranges.ts";
import { amend, changesTo } from "./stages.ts";

type Ask<Answer> = (monitor: ControlsProtocol) => Promise<Answer>;

/** `askMonitor` rejects with a `WeirError` if the monitor is off or fails. */
export function controlHandlers(
  askMonitor: <Answer>(ask: Ask<Answer>) => Promise<Answer>,
  live: LiveControls,
  configured: Config,
): Handlers<keyof ControlOperations> {
  /** The Worker that makes a change obeys it at once, without waiting for its next report. */
  async function make(change: Ask<Controls | Failure>): Promise<Controls> {
    const controls = unwrap(await askMonitor(change));
    live.adopt(controls);
    return controls;
  }

  /** Throws a 400 unless the change will fit both now and as its fields end. */
  function requireFit(earlier: PolicyChange[], amendment: Amendment): void {
    for (const [index, change] of amend(earlier, amendment, Date.now()).entries()) {
      const fault = layChanges(configured, [change]).changes[0]?.fault;
      const when = index > 0 ? "duration: the fields that last longer would not fit by themselves; " : "";
      if (fault) throw new WeirError(400, when + fault);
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
      const wasBanned = (await live.refresh()).controls.bans.some((ban) => ban.address === address);
      const { bans } = await make((monitor) => monitor.unban(address));
      const miss = wasBanned ? "" : `There was no ban on exactly ${address}, so none was lifted.`;
      const cover = warningOfCover(address, bans, configured.settings.statedLists.deny) ?? "";
      return { bans, ...((miss || cover) && { warning: `${miss} ${cover}`.trim() }) };
    },
    async brake({ rate, duration }) {
      return { brake: stateBrake(await make((monitor) => monitor.brake(rate, duration))) };
    },
    async setPolicy({ policy, change: fields, duration: durationMs }) {
      const { changes, controls } = await live.refresh();
      const [earlier] = changesTo(changes, policy);
      // A change outlasts a deploy that removes its policy, and can then still be ended.
      if (fields || !earlier) configured.policies.require(policy, "policy");
      // One that a deploy has left with a fault is not in force, so nothing of it is kept.
      const kept = earlier?.fault ? [] : changesTo(controls.changes, policy);
      if (fields) requireFit(kept, { policy, fields, durationMs });
      if (!fields || earlier?.fault) await make((monitor) => monitor.setPolicy(policy, null, null));
      if (fields) await make((monitor) => monitor.amendPolicy({ policy, fields, durationMs }));
      return { changes: live.inForce.changes };
    },
  };
}
