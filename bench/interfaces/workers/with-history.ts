import weir, { type Env, MonitorObject as WeirMonitorObject } from "../../../src/index.ts";
import { toDecision } from "../../../src/limiter/decision.ts";
import { Minutes } from "../../../src/monitor/minutes.ts";
import { Tally } from "../../../src/monitor/tally.ts";

export { KeyObject } from "../../../src/index.ts";

/* Weir with a monitor that can be given a past, which real traffic would take a day to make. */

const MINUTE_MS = 60_000;
const REFUSAL = { limit: 1, periodMs: 1, used: 1, remaining: 0, resetMs: 1, retryAfterMs: 1, waitMs: 0 };

interface Past {
  minutes: number;
  keys: number;
}

export class MonitorObject extends WeirMonitorObject {
  /** In each of the last `minutes`, `keys` addresses are refused once. Half of them are new, and half keep coming. */
  remember({ minutes, keys }: Past): void {
    const history = new Minutes(this.ctx.storage.kv);
    for (let ago = minutes; ago > 0; ago--) {
      const tally = new Tally(keys);
      for (let n = 0; n < keys; n++) {
        const address = `2001:db8:${n % 2 ? ago : 0}:${n}::/64`;
        const check = { policy: "ample", key: `ip:${address}` };
        tally.count([toDecision(check, { ...REFUSAL, reason: "limited" })], { address, rules: [0] });
      }
      history.add(tally.summary(), Date.now() - ago * MINUTE_MS);
    }
    history.save();
  }
}

export default {
  async fetch(request, env, ctx) {
    if (!request.url.endsWith("/remember")) return weir.fetch(request, env, ctx);
    const monitor = env.MONITOR?.getByName("monitor") as MonitorObject;
    await monitor.remember(await request.json());
    return new Response();
  },
} satisfies ExportedHandler<Env>;
