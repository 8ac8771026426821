import { BARE, type Contender, EMPTY_CALL, middleware, passThrough, peer, service } from "./contenders.ts";
import { fullWindow } from "./full-window.ts";
import { manyRules } from "./many-rules.ts";

/** A bound on one figure of a workload's first contender. Speed, latency and CPU are ratios to its second. */
export interface Target {
  figure: "speed" | "latency" | "cpu" | "calls" | "rows";
  bound: number;
}

export interface Workload {
  name: string;
  title: string;
  connections: number;
  /** How many keys take turns, or "new" for one that was never seen with each request. */
  keys: number | "new";
  /** Any other is an error. */
  status: 200 | 429;
  /** Load just before each round, which wakes the objects and lets the last contender's work end. */
  leadInSeconds: number;
  /** Whether to count its calls and rows too. */
  isBilled: boolean;
  contenders: [subject: Contender, baseline: Contender, ...others: Contender[]];
  targets: Target[];
}

const DAY_MS = 24 * 60 * 60 * 1000;
const AMPLE = { limit: 1e9, periodMs: DAY_MS };
/** So slow to refill that no permit returns, and no alarm fires, during a run. */
const SCARCE = { limit: 10, periodMs: DAY_MS };

const USUAL = { connections: 64, keys: 1, status: 200, leadInSeconds: 1, isBilled: true } as const;

/** In the order in which they run. Those with many keys come last, as their evictions and alarms disturb what follows. */
export const workloadsFor = (originUrl: string): Workload[] => [
  {
    ...USUAL,
    name: "hot",
    title: "one hot key, all granted",
    contenders: [middleware(AMPLE), peer(AMPLE), EMPTY_CALL, BARE],
    targets: [
      { figure: "speed", bound: 4 },
      { figure: "rows", bound: 0.05 },
    ],
  },
  {
    ...USUAL,
    name: "flood",
    title: "a flood on a spent key",
    status: 429,
    contenders: [middleware(SCARCE), peer(SCARCE)],
    targets: [
      { figure: "speed", bound: 6 },
      { figure: "calls", bound: 0.01 },
    ],
  },
  {
    ...USUAL,
    name: "single",
    title: "one connection, granted",
    connections: 1,
    isBilled: false,
    contenders: [middleware(AMPLE), peer(AMPLE), EMPTY_CALL],
    targets: [{ figure: "latency", bound: 0.7 }],
  },
  {
    ...USUAL,
    name: "sliding",
    title: "sliding window, nearly full",
    isBilled: false,
    contenders: [fullWindow(100_000), fullWindow(10_000)],
    targets: [{ figure: "speed", bound: 0.8 }],
  },
  {
    ...USUAL,
    name: "api",
    title: "JSON API, one hot key",
    contenders: [service(AMPLE, true), service(AMPLE, false)],
    targets: [{ figure: "speed", bound: 0.9 }],
  },
  {
    ...USUAL,
    name: "proxy",
    title: "proxy, one hot key",
    contenders: [service(AMPLE, true, originUrl), service(AMPLE, false, originUrl), passThrough(originUrl)],
    targets: [{ figure: "speed", bound: 0.9 }],
  },
  {
    ...USUAL,
    name: "rules",
    title: "proxy, one rule of many matches",
    isBilled: false,
    contenders: [manyRules(200, AMPLE, originUrl), manyRules(20, AMPLE, originUrl)],
    targets: [{ figure: "cpu", bound: 2 }],
  },
  {
    ...USUAL,
    name: "new",
    title: "a new key every request",
    keys: "new",
    leadInSeconds: 0,
    contenders: [middleware(SCARCE), peer(SCARCE), EMPTY_CALL],
    targets: [{ figure: "speed", bound: 0.9 }],
  },
  {
    ...USUAL,
    name: "warm",
    title: "200 warm keys, all granted",
    keys: 200,
    leadInSeconds: 2,
    contenders: [middleware(AMPLE), peer(AMPLE), EMPTY_CALL],
    targets: [{ figure: "speed", bound: 3 }],
  },
];
