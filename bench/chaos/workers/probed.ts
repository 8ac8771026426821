import { sleep, systemClock } from "../../../src/clock.ts";
import weir, { type Env, KeyObject as WeirKeyObject } from "../../../src/index.ts";
import type { BucketRecord, ClientRecord } from "../../../src/object/records.ts";
import type { Probe } from "../probe.ts";

export { MonitorObject } from "../../../src/index.ts";

/* The Weir Worker, with objects that can be looked into and made to fail. */

interface Bindings extends Env {
  /** By key. */
  FAULTS?: Record<string, "stall" | "overload">;
}

/** Well past the deadline. */
const STALL_MS = 5000;

export class KeyObject extends WeirKeyObject {
  readonly #instance = crypto.randomUUID();
  readonly #fault = (this.env as Bindings).FAULTS?.[this.ctx.id.name ?? ""];

  override async run(commands: string): Promise<string> {
    if (this.#fault === "overload")
      throw Object.assign(new Error("Durable Object is overloaded."), { overloaded: true });
    if (this.#fault === "stall") await sleep(systemClock, STALL_MS);
    return super.run(commands);
  }

  probe(): Probe {
    const bucket = this.ctx.storage.kv.get<ClientRecord>("record/")?.buckets[0];
    return {
      instance: this.#instance,
      storedCredit: bucket?.credit?.permits ?? 0,
      storedLeases: (bucket?.tabs ?? []).flatMap(leasesIn),
    };
  }
}

function leasesIn([, , , , , lease]: NonNullable<BucketRecord["tabs"]>[number]): Probe["storedLeases"] {
  if (!lease) return [];
  const [permits, dueAtMs] = lease;
  return [{ permits, dueAtMs }];
}

export default {
  async fetch(request, env, ctx) {
    const key = request.headers.get("Probe-Key");
    if (key === null) return weir.fetch(request, env, ctx);
    return Response.json(await (env.KEYS.getByName(key) as KeyObject).probe());
  },
} satisfies ExportedHandler<Bindings>;
