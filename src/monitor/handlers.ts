import type { Config } from "../config/config.ts";
import { stateBrake } from "../controls/brake.ts";
import type { LiveControls } from "../controls/live-controls.ts";
import { WeirError } from "../error.ts";
import { logOutage } from "../log.ts";
import type { MonitorOperations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import type { MonitorCall } from "./protocol.ts";
import { stateHistory } from "./stats.ts";

export function monitorHandlers(
  askMonitor: MonitorCall,
  live: LiveControls,
  config: Config,
): Handlers<keyof MonitorOperations> {
  return {
    async stats({ duration }) {
      const history = await askMonitor((monitor) => monitor.history(duration));
      const { controls } = history;
      live.adopt(controls);
      const { changes } = live.inForce;
      return {
        ...stateHistory(history, config),
        bans: controls.bans,
        brake: stateBrake(controls),
        changes,
      };
    },
  };
}

/** A call to the monitor for somebody who waits for the answer, and must be told why there is none. */
export function callForUsers(call: MonitorCall | undefined): MonitorCall {
  return async (question) => {
    if (!call)
      throw new WeirError(
        409,
        "the monitor is off: it needs the MONITOR binding, and SETTINGS.monitor left true",
      );
    return call(question).catch((cause) => {
      logOutage("monitor-failed", cause);
      throw new WeirError(503, "the monitor did not answer; a change may or may not have taken effect", {
        cause,
      });
    });
  };
}
