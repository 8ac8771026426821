import { sleep } from "../../src/clock.ts";
import { controlHandlers } from "../../src/controls/handlers.ts";
import { limiterHandlersUnder } from "../../src/controls/limiter.ts";
import { LiveControls } from "../../src/controls/live-controls.ts";
import type { ControlsProtocol } from "../../src/controls/protocol.ts";
import { ControlStore } from "../../src/controls/store.ts";
import { Pacing } from "../../src/monitor/pacing.ts";
import type { MonitorCall, MonitorProtocol } from "../../src/monitor/protocol.ts";
import { askForNews, Reporter } from "../../src/monitor/reporter.ts";
import { serve } from "../../src/operations/serve.ts";
import { withOrigin } from "../clients/origin.ts";
import type { Isolate, World } from "./world.ts";

/** A new isolate waits 750 ms for news, so the promises hold for a monitor that is at most this far each way. */
const MAX_DISTANCE_MS = 350;

/** The monitor, as far as controls go, and the network that leads to it. It keeps no counts. */
export class MonitorHome {
  /** Whether any call to it was lost. */
  hasFailed = false;
  readonly #world: World;
  readonly #records = new Map<string, unknown>();
  readonly #workers = new Map<Isolate, ReturnType<typeof workerOf>>();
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

  workerIn(isolate: Isolate): ReturnType<typeof workerOf> {
    const worker = this.#workers.get(isolate) ?? workerOf(isolate, this.#callFrom(isolate));
    this.#workers.set(isolate, worker);
    return worker;
  }

  #callFrom({ host }: Isolate): MonitorCall {
    const { random, scenario, time } = this.#world;
    const distanceMs = random.integer(0, Math.min(scenario.maxLatencyMs, MAX_DISTANCE_MS));
    const travel = async (clock: typeof time | typeof host) => {
      await sleep(clock, random.integer(Math.ceil(distanceMs / 2), distanceMs));
      if (!random.chance(scenario.chances.lost)) return;
      this.hasFailed = true;
      throw new Error("the call to the monitor was lost");
    };
    return async (ask) => {
      await travel(time);
      const answer = await ask(this.#object as never);
      await travel(host);
      return answer;
    };
  }

  get #object() {
    const store = this.#store;
    const object: ControlsProtocol & Pick<MonitorProtocol, "report"> = {
      report: async ({ revision }) => ({
        intervalMs: this.#pacing.nextIntervalMs(this.#world.time.now()),
        controls: store.unlessKnown(revision),
      }),
      ban: async (...request) => store.ban(...request),
      unban: async (...request) => store.unban(...request),
      brake: async (...request) => store.brake(...request),
      setPolicy: async (...request) => store.setPolicy(...request),
      amendPolicy: async (...request) => store.amendPolicy(...request),
    };
    return { ...object, history: async () => ({ controls: store.inForce() }) };
  }

  #open(): ControlStore {
    const records = {
      get: <Value>(name: string) => structuredClone(this.#records.get(name)) as Value | undefined,
      put: (name: string, value: unknown) => void this.#records.set(name, structuredClone(value)),
    };
    return new ControlStore(records, this.#world.time);
  }
}

/** The parts of the Weir Worker that make and obey a change. `hearing` has its last report, and how often it has asked besides. */
function workerOf({ host, backend, config }: Isolate, call: MonitorCall) {
  const hearing = { heardAtMs: -Infinity, questions: 0 };
  const controls = new LiveControls(host, withOrigin(config), (asking) => {
    hearing.questions++;
    return askForNews(call)(asking);
  });
  const reporter = new Reporter(
    host,
    async (ask) => {
      const answer = await call(ask);
      hearing.heardAtMs = host.now();
      return answer;
    },
    controls,
  );
  const service = serve({
    ...controlHandlers(call, controls, config),
    ...limiterHandlersUnder(controls, {
      backend,
      host,
      isAdmin: true,
      onDecided: (decisions) => reporter.record(decisions),
    }),
  });
  return { controls, reporter, service, hearing };
}
