import { deepEqual, equal, ok } from "node:assert/strict";
import { API_TOKEN } from "../../harness/runtime.ts";
import { MAX_CHECKS_PER_CALL, MAX_KEY_BYTES, MAX_PLANS } from "../../src/bounds.ts";
import { createClient } from "../../src/client/index.ts";
import type { Decision } from "../../src/operations/answers.ts";
import type { Method } from "../../src/operations/table.ts";
import { format } from "../figures.ts";
import { call, post } from "./send.ts";
import { AMPLE, type Stage } from "./stage.ts";
import type { Sample, Trial } from "./trial.ts";

/* The trials of the operations that programs call all day. */

const KNOWN_IDS = 50_000;
const HELD_SLOTS = 10_000;

const SMALL = { policy: "ample", key: "hot" };
const plans = Object.fromEntries(Array.from({ length: MAX_PLANS }, (_, n) => [`plan-${n}`, AMPLE]));
const LARGE = { policy: { name: "inline", ...AMPLE, plans }, key: "k".repeat(MAX_KEY_BYTES), plan: "plan-0" };
type Asked = typeof SMALL | typeof LARGE;

const api = <M extends Method>({ runtime }: Stage, method: M, body: object, worker = "weir") =>
  call(runtime.urlOf(worker), method, body, API_TOKEN);

function requireGranted({ allowed, degraded, key }: Decision, asked: { key: string }): void {
  ok(allowed && !degraded && key === asked.key, `${asked.key} was not granted by its object`);
}

function checkTrial(name: string, check: (asked: Asked) => Promise<Decision>, floor: Sample): Trial {
  const sampleOf = (label: string, asked: Asked) => ({
    label,
    use: async () => requireGranted(await check(asked), asked),
  });
  const small = sampleOf("a policy's name", SMALL);
  return { name, small, large: sampleOf(`an inline policy of ${MAX_PLANS} plans`, LARGE), floor };
}

/** The same requests, to the Worker that only calls objects. */
const floorOf = (stage: Stage, label: string, bodiesOf: () => object[], worker = "floor"): Sample => ({
  label,
  async use() {
    for (const body of bodiesOf()) ok((await api(stage, "check", body, worker)).allowed);
  },
});

export const jsonApi = (stage: Stage) =>
  checkTrial(
    "`check`, as JSON",
    (asked) => api(stage, "check", asked),
    floorOf(stage, "an empty call", () => [LARGE]),
  );

export const rpc = (stage: Stage) =>
  checkTrial(
    "`check`, by RPC",
    async (asked) => JSON.parse((await post(stage.runtime.urlOf("caller"), JSON.stringify(asked))).text),
    floorOf(stage, "an empty call, by RPC", () => [LARGE], "floor-caller"),
  );

export function client({ runtime }: Stage): Trial {
  const weir = createClient({ url: runtime.url, token: API_TOKEN });
  return checkTrial("the client, over HTTP", (asked) => weir.check(asked), {
    label: "`fetch` and an empty call",
    async use() {
      const response = await fetch(runtime.urlOf("floor"), { method: "POST", body: JSON.stringify(LARGE) });
      deepEqual(await response.json(), { allowed: true });
    },
  });
}

export function checkAll(stage: Stage, parallel: boolean): Trial {
  const checks = Array.from({ length: MAX_CHECKS_PER_CALL }, (_, n) => ({
    policy: "ample",
    key: `key-${n}`,
  }));
  const sampleOf = (label: string, asked: typeof checks) => ({
    label,
    async use() {
      const { decisions } = await api(stage, "checkAll", { checks: asked, parallel });
      for (const [at, check] of asked.entries()) requireGranted(decisions[at] as Decision, check);
    },
  });
  return {
    name: parallel ? "`check-all` with `parallel`" : "`check-all`",
    small: sampleOf("1 key", checks.slice(0, 1)),
    large: sampleOf(`${checks.length} keys`, checks),
    floor: floorOf(stage, `${checks.length} empty calls`, () => [{ checks, parallel }]),
  };
}

/** Has a key grant `count` checks, each under an id of its own. */
async function fill(stage: Stage, bucket: typeof SMALL, count: number): Promise<void> {
  for (let made = 0; made < count; made += MAX_CHECKS_PER_CALL) {
    const checks = Array.from({ length: MAX_CHECKS_PER_CALL }, () => ({
      ...bucket,
      id: crypto.randomUUID(),
    }));
    ok((await api(stage, "checkAll", { checks })).allowed);
  }
}

const twoWrites = (stage: Stage) =>
  floorOf(stage, "two calls that write a row", () => Array(2).fill({ key: "rows", id: crypto.randomUUID() }));

export async function ids(stage: Stage): Promise<Trial> {
  await fill(stage, { policy: "ample", key: "many-ids" }, KNOWN_IDS);
  const sampleOf = (label: string, key: string) => ({
    label,
    async use() {
      const job = { policy: "ample", key, id: crypto.randomUUID() };
      requireGranted(await api(stage, "check", { ...job, cost: 4000 }), job);
      ok((await api(stage, "settle", { ...job, cost: 1250 })).settled);
    },
  });
  return {
    name: "a check with an `id`, and its `settle`",
    small: sampleOf("a new key", "few-ids"),
    large: sampleOf(`one with ${format(KNOWN_IDS)} ids`, "many-ids"),
    floor: twoWrites(stage),
  };
}

export async function slots(stage: Stage): Promise<Trial> {
  await fill(stage, { policy: "slots", key: `holding-${HELD_SLOTS}` }, HELD_SLOTS);
  const sampleOf = (label: string, held: number) => ({
    label,
    async use() {
      const bucket = { policy: "slots", key: `holding-${held}` };
      const { id, used } = await api(stage, "check", bucket);
      equal(used, held + 1);
      ok((await api(stage, "release", { ...bucket, id })).released);
    },
  });
  return {
    name: "a slot, taken and released",
    small: sampleOf("no other held", 0),
    large: sampleOf(`${format(HELD_SLOTS)} held`, HELD_SLOTS),
    floor: twoWrites(stage),
  };
}
