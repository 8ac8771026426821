import { stateRate } from "../config/rate.ts";
import { type Failure, unwrap, WeirError } from "../error.ts";
import { logOutage } from "../log.ts";
import type { MonitorOperations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import type { MonitorCall } from "./call.ts";
import type { Controls, MonitorProtocol, Ranking, Summary } from "./protocol.ts";
import type { Reporter } from "./reporter.ts";

export function monitorHandlers(
  call: MonitorCall | undefined,
  reporter: Reporter,
): Handlers<keyof MonitorOperations> {
  const ask: MonitorCall = async (question) => {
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
      const { summary, stepMs, series, controls } = await ask((monitor) => monitor.history(duration));
      return {
        totals: summary.totals,
        policies: byPolicy(summary),
        stepMs,
        series: series.map((point) => ({ atMs: point.atMs, ...point.totals, policies: byPolicy(point) })),
        topRefused: byKey(summary.refusedKeys),
        topWouldRefuse: byKey(summary.wouldRefuseKeys),
        topAddresses: summary.addresses.map(([address, count]) => ({ address, count })),
        rules: (summary.rules ?? []).map(([rule, count]) => ({ rule, count })),
        bans: controls.bans,
        brake: stateBrake(controls),
      };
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

const byPolicy = ({ policies }: Pick<Summary, "policies">) =>
  policies.map(([policy, counts]) => ({ policy, ...counts }));
const byKey = (ranking: Ranking) => ranking.map(([key, count]) => ({ key, count }));
const stateBrake = ({ brake }: Controls) =>
  brake && { rate: stateRate(brake.rate), endsAtMs: brake.endsAtMs };
