import { Random } from "../../sim/random.ts";
import { KeyHome } from "../../sim/world/key-home.ts";
import { Time } from "../../sim/world/time.ts";
import { createClient } from "../../src/client/index.ts";
import { sleep } from "../../src/clock.ts";
import { parseConfig } from "../../src/config/config.ts";
import { decodeCommands } from "../../src/engine/wire.ts";
import { connect } from "../../src/limiter/connect.ts";
import { decide } from "../../src/limiter/decide.ts";
import { embeddedLimiter } from "../../src/limiter/embedded.ts";
import { plainHost } from "../../src/limiter/host.ts";
import { routeFor } from "../support/route.ts";

const START_MS = Date.UTC(2030, 0, 1);

/** Workers and their objects on virtual time, each call taking `legMs` there and as long back. */
export function createNetwork(options, legMs = 1) {
  const [time, random, homes, calls] = [new Time(START_MS), new Random(1), new Map(), []];
  const wait = (durationMs) => sleep(time, durationMs);
  const nowMs = () => time.now() - START_MS;

  /** `intercept(send, commands, key)` may hold a call back or fail it. */
  function worker({
    intercept = (send, _commands, _key) => send(),
    host = plainHost(time, random.next),
  } = {}) {
    const config = parseConfig({}, options);
    const getByName = (key) => ({
      run(json) {
        if (!homes.has(key)) homes.set(key, new KeyHome(time, random, 0));
        const commands = decodeCommands(json);
        calls.push({ key, commands, atMs: nowMs() });
        const send = async () => {
          await wait(legMs);
          const replies = await homes.get(key).run(json);
          await wait(legMs);
          return replies;
        };
        return intercept(send, commands, key);
      },
    });
    const context = { host, backend: connect({ getByName }, config.settings, host) };
    const limiter = embeddedLimiter(context, config.policies);

    /** A visitor's request, up to the moment when the proxy would forward or refuse it. */
    async function visit(address, signal?, path = "/") {
      const plan = await routeFor(config, path, { headers: { "CF-Connecting-IP": address } });
      const checks = plan.limits.map(({ check }) => check);
      const { decisions } = await decide(context, checks, { hold: { signal } });
      return { refusedBy: decisions.find(({ allowed }) => !allowed)?.policy, atMs: nowMs() };
    }
    return { ...limiter, client: createClient({ ...limiter, clock: time }), visit, context, config };
  }

  /** Runs a story to its end, and fails if that never comes. */
  async function play(story) {
    let isOver = false;
    const outcome = story().finally(() => {
      isOver = true;
    });
    outcome.catch(() => {});
    await time.run();
    if (!isOver) throw new Error("the story is waiting for something that will never happen");
    return outcome;
  }
  return { worker, play, wait, nowMs, calls, time };
}

export const times = (length, action) => Promise.all(Array.from({ length }, (_, index) => action(index)));
