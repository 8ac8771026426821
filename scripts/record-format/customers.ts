import { DIRECTORY_KEY } from "../../src/engine/directory.ts";
import { type Driver, type Question, type Scenario, standingsOf } from "./scenario.ts";

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
const WRITTEN_AT_MS = 20_000;

const windowOf = (limit: number, period: string, more = {}) => ({
  algorithm: "fixed-window",
  limit,
  period,
  ...more,
});
const POLICIES = {
  quota: windowOf(100, "month", { plans: { pro: { limit: 1000 }, team: { limit: 5000 } } }),
  speed: { limit: 10, period: "1h", plans: { pro: { limit: 100 } } },
  daily: windowOf(10, "1d", { timeZone: "Asia/Shanghai" }),
  fiscal: windowOf(10, "month", { timeZone: "America/New_York", anchor: "2099-10-31" }),
  weekly: windowOf(10, "1w"),
  fortnightly: windowOf(10, "2w", { timeZone: "Europe/Berlin" }),
  streams: { algorithm: "concurrency", limit: 3, maxHold: "30m" },
  partner: { limit: 10, period: "1m" },
  leased: { limit: 200, period: "1h", lease: "20s" },
  million: windowOf(1_000_000, "month"),
};

const PLANNED = [{ policy: "quota" }, { policy: "speed" }];
const QUOTA = [{ policy: "quota" }];
const BUCKETS = {
  plan: PLANNED,
  trial: PLANNED,
  named: [{ policy: "quota", plan: "pro" }],
  calendars: [{ policy: "daily" }, { policy: "fiscal" }],
  weeks: [{ policy: "weekly" }, { policy: "fortnightly" }, { policy: "stored" }],
  "top-ups": QUOTA,
  charges: QUOTA,
  former: QUOTA,
  slots: [{ policy: "streams" }],
  pauses: [{ policy: "partner" }],
  leases: [{ policy: "leased", cost: 150 }],
  credit: [{ policy: "million" }],
};

async function write(weir: Driver): Promise<void> {
  const check = (key: string, policy: string, more = {}) => weir.call("check", { key, policy, ...more });
  await weir.at(WRITTEN_AT_MS);

  for (const key of ["plan", "trial"])
    await weir.call("set-plan", { key, plan: "pro", anchor: "2099-12-15" });
  await weir.call("set-plan", { key: "trial", plan: "team", anchor: "2099-12-20T09:30:00Z", duration: "3d" });
  for (const key of ["plan", "trial"])
    for (const { policy } of PLANNED) await check(key, policy, { cost: 8 });
  await check("named", "quota", { cost: 300, plan: "pro", anchor: "2099-12-10" });

  // This is a Friday.
  await weir.call("set-rate", { key: "weeks", policy: "stored", rate: windowOf(10, "1w") });
  for (const key of ["calendars", "weeks"] as const)
    for (const { policy } of BUCKETS[key]) await check(key, policy, { cost: 10 });

  for (const topUp of TOP_UPS) await weir.call("top-up", topUp);
  await check("top-ups", "quota", { cost: 120, id: "estimate" });

  await weir.call("charge", { key: "charges", policy: "quota", cost: 30, id: "invoice" });
  await check("charges", "quota", { cost: 20, id: "job" });

  await check("former", "quota", { cost: 90 });
  await weir.call("set-rate", {
    key: "former",
    policy: "quota",
    rate: { limit: 200, period: "1m" },
    duration: "5m",
  });
  await check("former", "quota", { cost: 4 });

  for (const id of ["released", "renewed", "lapsed"]) await check("slots", "streams", { id });

  await check("pauses", "partner", { cost: 10 });
  await check("pauses", "partner", { id: "waiting", maxWaitMs: MINUTE_MS });
  await weir.call("pause", { key: "pauses", policy: "partner", duration: "15m" });

  // The third check brings a lease, which is still out when the runtime is killed.
  for (let call = 0; call < 3; call++) await check("leases", "leased");

  // This comes last, as credit stays open only until its bucket has been quiet for some 400 ms.
  for (let call = 0; call < 7; call++) await check("credit", "million");
}

const TOP_UPS = [
  { key: "top-ups", policy: "quota", permits: 500, id: "order-1" },
  { key: "top-ups", policy: "quota", permits: 50, id: "gift", duration: "5d" },
];

const STANDINGS: Question[] = [
  ...standingsOf(BUCKETS),
  ["list-overrides", {}],
  ...TOP_UPS.map((topUp): Question => ["top-up", topUp]),
];

const slot = (id: string) => ({ key: "slots", policy: "streams", id });
const CORRECTIONS: Question[] = [
  ["check", { key: "top-ups", policy: "quota", cost: 120, id: "estimate" }],
  ["settle", { key: "top-ups", policy: "quota", cost: 110, id: "estimate" }],
  ["charge", { key: "charges", policy: "quota", cost: 30, id: "invoice" }],
  ["settle", { key: "charges", policy: "quota", cost: 5, id: "job" }],
  ["charge", { key: "named", policy: "quota", cost: 1 }],
  ["release", slot("released")],
  ["check", { key: "pauses", policy: "partner", id: "waiting", maxWaitMs: 30 * MINUTE_MS }],
  ["get-rate", { key: "trial", policy: "quota" }],
];

/** What a paid API leaves in storage, and the rest of what format 2 added. */
export const customers: Scenario = {
  name: "customers",
  vars: { POLICIES, SETTINGS: { timeout: "30s", monitor: false } },
  binding: "KEYS",
  objects: [...Object.keys(BUCKETS), DIRECTORY_KEY],
  write,
  rounds: [
    { sinceStartMs: WRITTEN_AT_MS + 2000, questions: [...STANDINGS, ...CORRECTIONS] },
    // The lease has come due, and the stored rate has given way to the former count.
    { sinceStartMs: 10 * MINUTE_MS, questions: [...STANDINGS, ["renew", slot("renewed")]] },
    // The pause has ended, and so has the slot that was not renewed.
    { sinceStartMs: 35 * MINUTE_MS, questions: [...STANDINGS, ["renew", slot("lapsed")]] },
    // It is Tuesday, and the trial has ended.
    { sinceStartMs: 4 * DAY_MS, questions: STANDINGS },
    // It is Thursday, and one top-up has ended.
    { sinceStartMs: 6 * DAY_MS, questions: STANDINGS },
    // Every month has turned.
    { sinceStartMs: 32 * DAY_MS, questions: STANDINGS },
  ],
};
