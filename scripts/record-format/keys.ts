import { type Driver, type Question, type Scenario, standingsOf } from "./scenario.ts";

const MINUTE_MS = 60_000;
/** A page holds 128 entries, so this many seal one and start the next. */
const MORE_THAN_A_PAGE = 135;
const WRITTEN_AT_MS = 20_000;
const [GUESSER, SLOW_VISITOR] = ["192.0.2.1", "192.0.2.2"];

const POLICIES = {
  tokens: { limit: 100, period: "1h" },
  window: { algorithm: "sliding-window", limit: 200, period: "10m" },
  fixed: { algorithm: "fixed-window", limit: 100, period: "1h" },
  monthly: { algorithm: "fixed-window", limit: 1000, period: "month" },
  smooth: { algorithm: "smooth", limit: 1, period: "10s", maxBurst: "30s" },
  warming: { algorithm: "smooth", limit: 1, period: "10s", warmup: "5m" },
  line: { limit: 1, period: "5s" },
  each: { algorithm: "sliding-window", limit: 10, period: "1h", scope: "per-client" },
  logins: { algorithm: "sliding-window", limit: 2, period: "10m", blockFor: "1h" },
};
const ALGORITHMS = ["tokens", "window", "fixed", "monthly", "smooth", "warming"];
const BUSY = ["tokens", "window", "fixed"];

/** The buckets that each key is left with, as far as they are peeked at. */
const BUCKETS: Record<string, { policy: string; client?: string }[]> = {
  algorithms: ALGORITHMS.map((policy) => ({ policy })),
  log: [{ policy: "window" }],
  queue: [{ policy: "line" }],
  reservations: [{ policy: "window" }, { policy: "smooth" }, { policy: "tokens" }],
  clients: [{ policy: "each" }, { policy: "each", client: "a" }, { policy: "each", client: "b/ü" }],
  rates: [{ policy: "tokens" }, { policy: "stored" }],
  blocks: [{ policy: "tokens" }, { policy: "window" }, { policy: "fixed" }],
  closed: [{ policy: "tokens" }],
  ids: [{ policy: "tokens" }, { policy: "window" }],
  [`ip:${GUESSER}`]: [{ policy: "logins" }],
  [`ip:${SLOW_VISITOR}`]: [],
  credit: BUSY.map((policy) => ({ policy })),
};

async function write(weir: Driver): Promise<void> {
  const check = (key: string, policy: string, more = {}) => weir.call("check", { key, policy, ...more });
  const maxWaitMs = 60 * MINUTE_MS;

  for (let entry = 0; entry < MORE_THAN_A_PAGE; entry++) {
    await weir.at(entry * 100);
    await check("log", "window", entry === 3 ? { cost: 20, id: "sealed" } : {});
    await check("queue", "line", { maxWaitMs, id: entry === 100 ? "waiting" : undefined });
    if (entry % 50 === 0) for (const policy of ALGORITHMS) await check("algorithms", policy, { cost: 7 });
  }
  await weir.at(WRITTEN_AT_MS);

  await check("reservations", "window", { cost: 200 });
  // The token bucket has room, and sets its permits aside only because the window makes the caller wait.
  const checks = ["window", "tokens"].map((policy) => ({ key: "reservations", policy, cost: 30, maxWaitMs }));
  await weir.call("check-all", { checks });
  for (const cost of [9, 4]) await check("reservations", "smooth", { cost, maxWaitMs });

  await check("clients", "each");
  await check("clients", "each", { client: "a", cost: 10 });
  await check("clients", "each", { client: "b/ü", cost: 4, id: "own" });

  await check("rates", "tokens", { cost: 60 });
  await weir.call("set-rate", {
    key: "rates",
    policy: "tokens",
    rate: { limit: 150, period: "1h" },
    duration: "30d",
  });
  await weir.call("set-rate", { key: "rates", policy: "stored", rate: { limit: 5, period: "30m" } });
  await check("rates", "stored", { cost: 3 });

  await weir.call("block", { key: "blocks", policy: "tokens", duration: "30m" });
  await weir.call("block", { key: "blocks", policy: "window", duration: "forever" });
  await weir.call("block", { key: "closed", duration: "1h" });

  for (const policy of ["tokens", "window"]) {
    for (const id of ["open", "settled", "undone", "late"]) await check("ids", policy, { id, cost: 20 });
    await weir.call("settle", { key: "ids", policy, id: "settled", cost: 25 });
    await weir.call("settle", { key: "ids", policy, id: "undone", cost: 0 });
  }

  for (let guess = 0; guess < 3; guess++) await weir.visit("/login", GUESSER);
  await weir.leaveAtOrigin("/login", SLOW_VISITOR);

  // This comes last, as credit stays open only until its bucket has been quiet for some 400 ms.
  for (let call = 0; call < 7; call++)
    await weir.call("check-all", { checks: BUSY.map((policy) => ({ key: "credit", policy })) });
}

const STANDINGS = standingsOf(BUCKETS);

const CORRECTIONS: Question[] = [
  ...["tokens", "window"].flatMap((policy): Question[] => [
    ["check", { key: "ids", policy, id: "open", cost: 20 }],
    ["check", { key: "ids", policy, id: "settled", cost: 20 }],
    ["settle", { key: "ids", policy, id: "open", cost: 5 }],
    ["settle", { key: "ids", policy, id: "settled", cost: 5 }],
    ["check", { key: "ids", policy, id: "undone", cost: 2 }],
  ]),
  ["check", { key: "queue", policy: "line", id: "waiting", maxWaitMs: 60 * MINUTE_MS }],
  ["check", { key: "queue", policy: "line", maxWaitMs: 60 * MINUTE_MS }],
  ["peek", { key: "log", policy: "window", cost: 100 }],
  ["settle", { key: "log", policy: "window", id: "sealed", cost: 5 }],
  ["settle", { key: "clients", policy: "each", client: "b/ü", id: "own", cost: 6 }],
  ["get-rate", { key: "rates", policy: "tokens" }],
  ["get-rate", { key: "rates", policy: "stored" }],
  ...ALGORITHMS.map(
    (policy): Question => ["check", { key: "algorithms", policy, maxWaitMs: 60 * MINUTE_MS }],
  ),
];

export const keys: Scenario = {
  name: "keys",
  vars: {
    POLICIES,
    RULES: [{ policy: "logins", path: "/login", countStatus: 401 }],
    SETTINGS: { timeout: "30s", monitor: false },
  },
  binding: "KEYS",
  objects: Object.keys(BUCKETS),
  write,
  rounds: [
    // The credit's term has not ended yet.
    { sinceStartMs: WRITTEN_AT_MS + 2000, questions: [...STANDINGS, ...CORRECTIONS] },
    // Half of the log's sealed page has left the window, and most of the queue's is due.
    { sinceStartMs: 10 * MINUTE_MS + 6450, questions: STANDINGS },
    // The ids have expired, and so has one of the blocks.
    {
      sinceStartMs: 45 * MINUTE_MS,
      questions: [...STANDINGS, ["settle", { key: "ids", policy: "tokens", id: "late", cost: 0 }]],
    },
    { sinceStartMs: 180 * MINUTE_MS, questions: Object.keys(BUCKETS).map((key) => ["inspect", { key }]) },
  ],
};
