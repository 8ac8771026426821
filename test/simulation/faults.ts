import { bundleWith } from "../../sim/mutants.ts";

/**
 * Each of these is one edit that breaks a promise, with a trial that can show it and what that trial should then say.
 * Between them they make every judge of the oracle speak.
 */
export const FAULTS = {
  "an isolate goes on using permits that it has given back": {
    file: "src/limiter/leases/term.ts",
    find: "this.#maxUsed = this.#used + keep;",
    replace: "",
    trial: "borrowers",
    message: /granted that no lease covers/,
  },
  "an isolate uses a lease for 500 ms past its term": {
    file: "src/limiter/leases/term.ts",
    find: "this.endsAtMs = sentAtMs + lent.termMs;",
    replace: "this.endsAtMs = sentAtMs + lent.termMs + 500;",
    trial: "borrowers",
    message: /granted that no lease covers \(it ended/,
  },
  "an object lends for 500 ms too long": {
    file: "src/engine/leases.ts",
    find: "termMs: endMs - atMs }",
    replace: "termMs: endMs - atMs + 500 }",
    trial: "borrowers",
    message: /termMs was/,
  },
  "a lease is never handed in": {
    file: "src/limiter/leases/updates.ts",
    find: "if (term?.renewal !== renewal) return;",
    replace: "return;",
    trial: "ledger",
    message: /never handed in/,
  },
  "an isolate overdraws a key that it knows to be spent": {
    file: "src/limiter/leases/lease.ts",
    find: "&& cost <= this.room",
    replace: "",
    trial: "ledger",
    message: /more than it last heard|only the object may|after it had changed/,
  },
  "an overdraft that lasts for a minute is not stored": {
    file: "src/engine/forget.ts",
    find: "<= nowMs + SLEEP_MS",
    replace: "<= nowMs + 6 * SLEEP_MS",
    trial: "borrowers",
    message: /in the object's answer/,
  },
  "what an isolate granted in an outage is never counted": {
    file: "src/limiter/outages/on-error.ts",
    find: "isOwed ? debtsOf(key).owe(check, count, host) : undefined",
    replace: "undefined",
    trial: "ledger",
    message: /permits were granted, and used is/,
  },
  "an isolate starts an outage with a full bucket": {
    file: "src/limiter/outages/local-count.ts",
    find: "if (heard) this.#replay(heard);",
    replace: "",
    trial: "castaway",
    message: /in an outage/,
  },
  "a refusal is repeated for 100 ms too long": {
    file: "src/limiter/backends/refusal-cache.ts",
    find: "const MAX_AGE_MS = 1000;",
    replace: "const MAX_AGE_MS = 1100;",
    trial: "programs",
    message: /a refusal was repeated/,
  },
  "a sliding window gives a permit back a millisecond early": {
    file: "src/algorithms/sliding-window.ts",
    find: "dropThrough(meter.log, atMs - rate.periodMs)",
    replace: "dropThrough(meter.log, atMs - rate.periodMs + 1)",
    trial: "programs",
    message: /in the object's answer/,
  },
  "a refusal by one key leaves the others spent": {
    file: "src/limiter/decide.ts",
    find: "if (!grants.isGranted) await grants.giveBack();",
    replace: "",
    trial: "programs",
    message: /in the API's answer/,
  },
  "a pause is not stored": {
    file: "src/object/records.ts",
    find: 'pauses: encodeEnds(state, "pause"),',
    replace: "pauses: [],",
    trial: "programs",
    message: /in the object's answer/,
  },
  "a crash forgives the credit": {
    file: "src/object/store.ts",
    find: "chargeCredit(bucket, credit, nowMs)",
    replace: "bucket",
    trial: "programs",
    message: /in the object's answer/,
  },
  "an idle key keeps its record": {
    file: "src/object/stored-key.ts",
    find: "if (!isEmpty) await",
    replace: "if (false) await",
    trial: "programs",
    message: /still has storage/,
  },
  "an emptied list of top-ups is kept": {
    file: "src/engine/top-ups.ts",
    find: "if (topUps.length > 0) state.setOverride",
    replace: "if (topUps.length >= 0) state.setOverride",
    trial: "programs",
    message: /broke an invariant/,
  },
  "every request of an idle isolate goes ahead of the news": {
    file: "src/controls/live-controls.ts",
    find: "this.#headStarts++ < most",
    replace: "true",
    trial: "wardens",
    message: /had not waited for the news/,
  },
  "a change to a policy never ends": {
    file: "src/controls/live-controls.ts",
    find: "if (this.#host.now() >= this.#untilMs) this.#apply(this.#inForce.controls);",
    replace: "",
    trial: "operators",
    message: /decided under a limit of/,
  },
  "a top-up is not filed in the directory": {
    file: "src/limiter/admin-handlers.ts",
    find: 'change(backend, key, { op: "topUp"',
    replace: 'ask(backend, key, { op: "topUp"',
    trial: "customers",
    message: /left the key out/,
  },
  "a holder does not renew its slot": {
    file: "src/limiter/slot-keeper.ts",
    find: "slot.renew().then(",
    replace: "Promise.resolve(true).then(",
    trial: "holders",
    message: /holders were at work/,
  },
  "the client does not ask about pauses when it wakes": {
    file: "src/client/acquire.ts",
    find: "waitMs = await pausedMs();",
    replace: "waitMs = 0;",
    trial: "waiters",
    message: /during a pause/,
  },
  "earlier keys count a request on arrival, although a later key holds it": {
    file: "src/limiter/decide.ts",
    find: "await wait?.postpone((check) => check.key !== key);",
    replace: "{}",
    trial: "queuers",
    message: /not counted at the time/,
  },
  "waits add up": {
    file: "src/limiter/wait.ts",
    find: "waitLeftMs = maxWaitMs - waitMs;",
    replace: "",
    trial: "queuers",
    message: /past its longest wait/,
  },
};

/** The simulator, on the source as it is or with one fault in it. */
export async function simulatorWith(fault?) {
  const script = await bundleWith("sim/run.ts", fault);
  return import(/* @vite-ignore */ `data:text/javascript,${encodeURIComponent(script)}`);
}
