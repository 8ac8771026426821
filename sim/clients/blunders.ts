import type { EmbeddedLimiter } from "../../src/limiter/embedded.ts";

const KEY = "org:1";
const API = { policy: "api", key: KEY };
const inline = (fields: object) => ({
  key: KEY,
  policy: { name: "other", limit: 5, period: "1s", ...fields },
});

/** Requests that must change nothing, and get a 400 unless they say otherwise. */
export const BLUNDERS: [method: keyof EmbeddedLimiter, request: object, status?: number][] = [
  ["check", { ...API, plan: "gold" }],
  ["check", inline({ name: "API" })],
  ["check", inline({ algorithm: "sliding-window", burst: 3 })],
  ["check", inline({ algorithm: "sliding-window", limit: 100_001 })],
  ["check", inline({ algorithm: "smooth", warmup: "1s", maxBurst: "1s" })],
  ["check", inline({ algorithm: "token-bucket", period: "month" })],
  ["check", inline({ algorithm: "concurrency" })],
  ["checkAll", { checks: [inline({}), inline({ limit: 6 })] }],
  [
    "checkAll",
    {
      checks: [
        { ...API, maxWaitMs: 1 },
        { ...API, key: "org:2" },
      ],
    },
  ],
  [
    "checkAll",
    {
      checks: [
        { ...API, id: "twin", cost: 0 },
        { ...API, id: "twin", cost: 0 },
      ],
    },
  ],
  ["setRate", { ...API, rate: { algorithm: "concurrency", limit: 2 } }],
  ["setRate", { policy: "streams", key: KEY, rate: { algorithm: "sliding-window", limit: 2, period: "1s" } }],
  ["setRate", { policy: "qouta", key: KEY, rate: "5/s" }, 404],
  ["block", { policy: "stream", key: KEY, duration: "1s" }, 404],
  ["unblock", { ...API, client: "a" }],
  ["unblock", { key: KEY, only: "pause" }],
  ["setPlan", { key: KEY }],
  ["setPlan", { key: KEY, plan: "gold" }],
];
