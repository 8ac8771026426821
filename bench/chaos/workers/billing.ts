import { sleep, systemClock } from "../../../src/clock.ts";
import weir, { type Env, KeyObject as WeirKeyObject } from "../../../src/index.ts";
import type { Conditions } from "../ledger/conditions.ts";
import { stopClock } from "./stop-clock.ts";

export { MonitorObject } from "../../../src/index.ts";

/* The Weir Worker, with its clock and the health of its objects set from outside. */

/** Past the default `timeout`. */
const LATE_MS = 2300;

const clock = stopClock();

let isListDown: boolean | undefined;

export class KeyObject extends WeirKeyObject {
  override async run(commands: string): Promise<string> {
    if (isListDown && commands.includes('"op":"file"')) throw new Error("the list cannot be reached");
    return super.run(commands);
  }

  async ringIfDue(): Promise<void> {
    if (((await this.ctx.storage.getAlarm()) ?? Infinity) <= clock.nowMs) await this.alarm();
  }
}

let outage: Conditions["outage"];
let unreliable: Env | undefined;

function withOutages(env: Env): Env {
  const getByName = (key: string) => ({
    async run(commands: string) {
      const kind = outage;
      if (kind === "down") throw new Error("the object cannot be reached");
      const replies = await (env.KEYS.getByName(key) as KeyObject).run(commands);
      if (kind === "answers lost") throw new Error("the connection was lost");
      if (kind === "answers late") await sleep(systemClock, LATE_MS);
      return replies;
    },
  });
  return { ...env, KEYS: { getByName, jurisdiction: () => env.KEYS } };
}

export default {
  async fetch(request, env, ctx) {
    unreliable ??= withOutages(env);
    if (!request.url.endsWith("/conditions")) return weir.fetch(request, unreliable, ctx);
    const conditions = await request.json<Conditions>();
    [clock.nowMs, outage, isListDown] = [conditions.nowMs, conditions.outage, conditions.isListDown];
    for (const key of conditions.alarmsOf ?? []) await (env.KEYS.getByName(key) as KeyObject).ringIfDue();
    return new Response();
  },
} satisfies ExportedHandler<Env>;
