import type { AlertSettings } from "../config/alerts.ts";
import { stateRate } from "../config/rate.ts";
import { type Failure, unwrap } from "../error.ts";
import type { MonitorOperations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import { callForUsers, type MonitorCall } from "./call.ts";
import type { Controls, MonitorProtocol } from "./protocol.ts";
import type { Reporter } from "./reporter.ts";
import { stateHistory } from "./stats.ts";

export function monitorHandlers(
  call: MonitorCall | undefined,
  reporter: Reporter,
  alerts: AlertSettings,
): Handlers<keyof MonitorOperations> {
  const ask = callForUsers(call);

  /**
   * Changes the controls at the monitor. The Worker that makes the change obeys it at once, without waiting for its
   * next report.
   */
  async function change(how: (monitor: MonitorProtocol) => Promise<Controls | Failure>): Promise<Controls> {
    const controls = unwrap(await ask(how));
    reporter.adopt(controls);
    return controls;
  }

  return {
    async stats({ duration }) {
      const history = await ask((monitor) => monitor.history(duration));
      const { controls } = history;
      return { ...stateHistory(history, alerts), bans: controls.bans, brake: stateBrake(controls) };
    },
    async ban({ address, duration }) {
      return { bans: (await change((monitor) => monitor.ban(address, duration))).bans };
    },
    async unban({ address }) {
      return { bans: (await change((monitor) => monitor.unban(address))).bans };
    },
    async brake({ rate, duration }) {
      return { brake: stateBrake(await change((monitor) => monitor.brake(rate, duration))) };
    },
  };
}

const stateBrake = ({ brake }: Controls) =>
  brake && { rate: stateRate(brake.rate), endsAtMs: brake.endsAtMs };
