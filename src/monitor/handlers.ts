import type { AlertSettings } from "../config/alerts.ts";
import type { LiveControls } from "../controls/live-controls.ts";
import { stateBrake, stateChanges } from "../controls/state-controls.ts";
import type { MonitorOperations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import type { MonitorCall } from "./call.ts";
import { stateHistory } from "./stats.ts";

export function monitorHandlers(
  askMonitor: MonitorCall,
  live: LiveControls,
  alerts: AlertSettings,
): Handlers<keyof MonitorOperations> {
  return {
    async stats({ duration }) {
      const history = await askMonitor((monitor) => monitor.history(duration));
      const { controls } = history;
      live.adopt(controls);
      const changes = stateChanges(live.inForce);
      return { ...stateHistory(history, alerts), bans: controls.bans, brake: stateBrake(controls), changes };
    },
  };
}
