import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { bundle, ROOT } from "../../harness/bundle.ts";

/** Each of these is one edit that breaks a guarantee, with what the oracle should then say, and a seed that shows it. */
export const FAULTS = {
  "a rate that comes back starts afresh": {
    file: "src/engine/rate-change.ts",
    find: "former.find((count) => countsAlike(count.usage.rate, rate))",
    replace: "undefined",
    message: /reached the origin/,
    seed: 7,
  },
  "time in Weir's own queue counts as the object's": {
    file: "src/limiter/backends/shared-calls.ts",
    find: "const replies = await backend.sendAll(lane.key, batch.commands);",
    replace: `lane.slots ??= [Promise.resolve(), Promise.resolve()];
      const call = lane.slots.shift().then(() => backend.sendAll(lane.key, batch.commands));
      lane.slots.push(call.catch(() => {}));
      const replies = await call;`,
    message: /degraded, although the object was healthy/,
    seed: 10,
  },
  "a caller that leaves gives back a grant that its retry holds": {
    file: "src/engine/check.ts",
    find: "holders: row.holders + 1",
    replace: "holders: row.holders",
    message: /reached the origin/,
    seed: 5,
  },
  "earlier keys count a request on arrival, although a later key holds it": {
    file: "src/limiter/in-turn.ts",
    find: "await hold.postponeOthers(key, verdicts)",
    replace: "true",
    message: /reached the origin/,
    seed: 25,
  },

  "a crash forgives the credit": {
    file: "src/object/store.ts",
    find: "chargeCredit(bucket, credit, nowMs)",
    replace: "bucket",
    message: /reached the origin/,
    seed: 62,
  },
  "a refusal by one key leaves the others spent": {
    file: "src/limiter/in-turn.ts",
    find: "await release(backend, verdicts, EVERYTHING);",
    replace: "",
    message: /had room/,
    seed: 94,
  },
  "a refusal by one key leaves those that were asked with it spent": {
    file: "src/limiter/in-parallel.ts",
    find: "else await release(backend, verdicts, EVERYTHING);",
    replace: "",
    message: /had room/,
    seed: 94,
  },
  "the advice is too short": {
    file: "src/engine/draft.ts",
    find: "Math.max(1, soonestRetryMs,",
    replace: "Math.max(1, soonestRetryMs - 20,",
    message: /retry at the advised time was refused/,
    seed: 1,
  },
  "a change of rate lifts a block": {
    file: "src/engine/rate-change.ts",
    find: "if (isSameRate(usage.rate, rate)) return bucket;",
    replace: "$& bucket = { ...bucket, blockedUntilMs: 0 };",
    message: /granted under a block/,
    seed: 50,
  },
  "a refusal is repeated for a minute": {
    file: "src/limiter/backends/refusal-cache.ts",
    find: "const MAX_AGE_MS = 1000;",
    replace: "const MAX_AGE_MS = 60_000;",
    message: /no block in force/,
    seed: 5,
  },
  "waits add up": {
    file: "src/limiter/hold.ts",
    find: "this.#waitLeftMs -= waitMs;",
    replace: "",
    message: /past its longest wait/,
    seed: 94,
  },
  "what was used of a lease is not charged": {
    file: "src/engine/tabs.ts",
    find: "take(freed.usage, moved)",
    replace: "freed.usage",
    message: /reached the origin/,
    seed: 18,
  },
  "an isolate grants from a lease after its term": {
    file: "src/limiter/leases/lease.ts",
    find: "this.endsAtMs = sentAtMs + lent.termMs;",
    replace: "this.endsAtMs = sentAtMs + lent.termMs + 20_000;",
    message: /reached the origin/,
    seed: 309,
  },
  "a lease is never handed in": {
    file: "src/limiter/leases/reconciler.ts",
    find: "if (!isLatest(tab, renewal)) return;",
    replace: "return;",
    message: /had room/,
    seed: 397,
  },
  "an overdraft is not charged": {
    file: "src/engine/tabs.ts",
    find: "take(viewed.usage, owed)",
    replace: "viewed.usage",
    message: /reached the origin/,
    seed: 46,
  },
  "an isolate overdraws a key that it knows to be spent": {
    file: "src/limiter/leases/tab.ts",
    find: "&& cost <= this.word.room",
    replace: "",
    message: /reached the origin/,
    seed: 7,
  },
  "an idle key keeps its record": {
    file: "src/object/stored-key.ts",
    find: "if (!isEmpty) await",
    replace: "if (false) await",
    message: /still has storage/,
    seed: 1,
  },
};

/** The simulator, on the source as it is or with one fault in it. */
export async function simulatorWith(fault?) {
  let isApplied = !fault;
  const faulty = {
    name: "fault",
    setup(build) {
      build.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        if (path !== join(ROOT, fault.file)) return undefined;
        const source = await readFile(path, "utf8");
        isApplied = source.split(fault.find).length === 2;
        return { contents: source.replace(fault.find, fault.replace), loader: "ts" };
      });
    },
  };
  const script = await bundle("sim/run.ts", {
    platform: "node",
    target: "node20",
    plugins: fault ? [faulty] : [],
  });
  if (!isApplied) throw new Error(`${fault.file} should hold this exactly once: ${fault.find}`);
  return import(/* @vite-ignore */ `data:text/javascript,${encodeURIComponent(script)}`);
}
