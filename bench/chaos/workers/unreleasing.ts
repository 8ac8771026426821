import { Hono } from "hono";
import { Random } from "../../../sim/random.ts";
import { rateLimit } from "../../../src/client/hono.ts";
import type { Command } from "../../../src/engine/protocol.ts";
import weir, { type Env, KeyObject as WeirKeyObject } from "../../../src/index.ts";

export { Limiter, MonitorObject } from "../../../src/index.ts";

/* The Weir Worker, with objects whose releases fail, and an app under `/app/` that holds the same slots by middleware. */

interface Bindings extends Env {
  ORIGIN: string;
  SEED: number;
  WEIR: Service;
}

const SHARE_THAT_FAIL = 0.15;
/** More failures in a row would only make the run wait longer for the next try. */
const MAX_FAILURES_OF_A_SLOT = 2;

let random: Random | undefined;
let failedReleases = 0;

export class KeyObject extends WeirKeyObject {
  readonly #failures = new Map<string, number>();

  override async run(json: string): Promise<string> {
    random ??= new Random((this.env as Bindings).SEED);
    // A call that also carries checks must not fail, as `onError` would then decide those.
    const [only, ...others]: Command[] = JSON.parse(json);
    if (only?.op !== "endSlot" || others.length > 0) return super.run(json);
    const failures = this.#failures.get(only.id) ?? 0;
    if (failures === MAX_FAILURES_OF_A_SLOT || !random.chance(SHARE_THAT_FAIL * (1 + 3 * failures)))
      return super.run(json);
    this.#failures.set(only.id, failures + 1);
    failedReleases++;
    // Some releases take effect, and only their answer is lost.
    if (random.chance(0.3)) await super.run(json);
    throw new Error("the release failed");
  }
}

type App = { Bindings: Bindings };

export default new Hono<App>()
  .get("/failed-releases", (c) => c.json(failedReleases))
  .get("/app/*", rateLimit<App>({ transport: (c) => c.env.WEIR, policy: "slots" }), ({ req, env }) =>
    fetch(env.ORIGIN + req.path, { headers: req.raw.headers }),
  )
  .all("*", (c) => weir.fetch(c.req.raw, c.env, c.executionCtx as ExecutionContext))
  .onError((_error, c) => c.body(null, 500));
