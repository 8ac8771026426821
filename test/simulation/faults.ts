import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { bundle, ROOT } from "../../harness/bundle.ts";

/**
 * Each of these is one edit that breaks a guarantee, with what the oracle should then say, and a seed that shows it.
 * Only the trial that can show it is run, which is `traffic` unless it names another.
 */
export const FAULTS = {
  "an idle isolate refuses under the policy that it last heard of": {
    file: "src/controls/decide.ts",
    find: "(isGranted && !news) ||",
    replace: "!news ||",
    message: /decided under a limit of/,
    trial: "operators",
    seed: 1,
  },
  "a change to a policy never ends": {
    file: "src/controls/live-controls.ts",
    find: "if (this.#host.now() >= this.#untilMs) this.#apply();",
    replace: "",
    message: /decided under a limit of/,
    trial: "operators",
    seed: 1,
  },
  "a check that is decided again counts twice": {
    file: "src/controls/decide.ts",
    find: "if (isGranted) await release(backend, verdicts, EVERYTHING);",
    replace: "",
    message: /was refused with/,
    trial: "operators",
    seed: 1,
  },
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
    seed: 40,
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
    seed: 66,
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
    seed: 5,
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
    find: "this.#waitLeftMs -= waitMs;\n        this.#dueAtMs = host.now() + waitMs;",
    replace: "this.#dueAtMs = host.now() + waitMs;",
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
    seed: 1727,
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
    seed: 15,
  },
  "an idle key keeps its record": {
    file: "src/object/stored-key.ts",
    find: "if (!isEmpty) await",
    replace: "if (false) await",
    message: /still has storage/,
    seed: 1,
  },

  "a top-up that comes twice is added twice": {
    trial: "customers",
    file: "src/engine/billing.ts",
    find: "if (earlier) return { ...inspect(",
    replace: "if (earlier) state.topUps.add(policy, [[permits, null]], nowMs); $&",
    message: /top-ups were invented/,
    seed: 1,
  },
  "a check's anchor is ignored": {
    trial: "customers",
    file: "src/engine/plans.ts",
    find: "return anchor ?",
    replace: "return false ?",
    message: /used was/,
    seed: 4,
  },
  "a top-up is not filed in the directory": {
    trial: "customers",
    file: "src/limiter/admin-handlers.ts",
    find: 'change(backend, key, { op: "topUp"',
    replace: 'ask(backend, key, { op: "topUp"',
    message: /left the key out/,
    seed: 1,
  },
  "a renewal does not prolong its slot": {
    trial: "holders",
    file: "src/engine/slots.ts",
    find: "const { grant } = row;",
    replace: "$& return { wasHeld: true, remaining: 0 };",
    message: /holders were at work/,
    seed: 7,
  },
  "a slot that is released stays taken": {
    trial: "holders",
    file: "src/engine/slots.ts",
    find: "state.put(withUsage(bucket, usage, -row.grant.permits));",
    replace: "",
    message: /slots was free/,
    seed: 2,
  },
  "the client does not ask about pauses when it wakes": {
    trial: "waiters",
    file: "src/client/acquire.ts",
    find: "waitMs = await pausedMs();",
    replace: "waitMs = 0;",
    message: /during a pause/,
    seed: 1,
  },
  "a pause reverses the queue": {
    trial: "waiters",
    file: "src/engine/pause.ts",
    find: "for (const row of waiters) {",
    replace: "for (const row of waiters.map((one, at) => ({ ...one, grant: waiters.at(-1 - at).grant }))) {",
    message: /overtaken/,
    seed: 1,
  },
  "waiters all leave a pause together": {
    trial: "waiters",
    file: "src/engine/pause.ts",
    find: "const usedAtMs = row.usedAtMs + shiftMs;",
    replace: "const usedAtMs = fromMs;",
    message: /reached the origin/,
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
