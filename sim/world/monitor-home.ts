import { sleep } from "../../src/clock.ts";
import { ControlStore } from "../../src/controls/store.ts";
import type { MonitorCall } from "../../src/monitor/call.ts";
import { Pacing } from "../../src/monitor/pacing.ts";
import type { MonitorProtocol } from "../../src/monitor/protocol.ts";
import type { Isolate, World } from "./world.ts";

/** A new isolate waits 750 ms for news, so the promises hold for a monitor that is at most this far each way. */
const MAX_DISTANCE_MS = 350;

/** The monitor, as far as controls go, and the network that leads to it. It keeps no counts. */
export class MonitorHome {
  /** Whether any call to it was lost. */
  hasFailed = false;
  readonly #world: World;
  readonly #records = new Map<string, unknown>();
  #store: ControlStore;
  #pacing = new Pacing();

  constructor(world: World) {
    this.#world = world;
    this.#store = this.#open();
  }

  restart(): void {
    this.#store = this.#open();
    this.#pacing = new Pacing();
  }

  callFrom({ host }: Isolate): MonitorCall {
    const { random, scenario, time } = this.#world;
    const distanceMs = random.integer(1, Math.min(scenario.maxLatencyMs, MAX_DISTANCE_MS));
    const travel = async (clock: typeof time | typeof host) => {
      await sleep(clock, random.integer(Math.ceil(distanceMs / 2), distanceMs));
      if (!random.chance(scenario.chances.lost)) return;
      this.hasFailed = true;
      throw new Error("the call to the monitor was lost");
    };
    return async (ask) => {
      await travel(time);
      const answer = await ask(this.#object as MonitorProtocol);
      await travel(host);
      return answer;
    };
  }

  get #object(): Pick<MonitorProtocol, "report" | "setPolicy"> {
    return {
      report: async ({ revision }) => ({
        intervalMs: this.#pacing.nextIntervalMs(this.#world.time.now()),
        controls: this.#store.unlessKnown(revision),
      }),
      setPolicy: async (policy, change, durationMs) => this.#store.setPolicy(policy, change, durationMs),
    };
  }

  #open(): ControlStore {
    const records = {
      get: <Value>(name: string) => structuredClone(this.#records.get(name)) as Value | undefined,
      put: (name: string, value: unknown) => void this.#records.set(name, structuredClone(value)),
    };
    return new ControlStore(records, this.#world.time);
  }
}
