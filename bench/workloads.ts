import {
  type Contender,
  EMPTY_CALL,
  leasing,
  middleware,
  overdrawing,
  passThrough,
  peer,
  rewriting,
  sameBytes,
  service,
  shipped,
} from "./contenders.ts";
import { fullWindow } from "./full-window.ts";
import { manyRules } from "./many-rules.ts";
import { bareRequest, jsonCheck, reading, type Traffic } from "./traffic.ts";

/** A bound on one figure of a contender. Speed, latency, CPU and dollars are ratios to a baseline. */
export interface Target {
  figure: "speed" | "latency" | "cpu" | "dollars" | "calls" | "rows";
  /** Without one, the figure is only reported. */
  bound?: number;
  /** By default it is the workload's first contender. */
  subject?: Contender;
  /** By default it is the workload's second contender. */
  baseline?: Contender;
}

export interface Workload {
  name: string;
  title: string;
  connections: number;
  /** How many keys take turns, or "new" for one that was never seen with each request. */
  keys: number | "new";
  traffic: Traffic;
  /** Any other is an error. */
  status: 200 | 429;
  /** Whether to count its calls and rows too. */
  isBilled: boolean;
  contenders: [subject: Contender, baseline: Contender, ...others: Contender[]];
  targets: Target[];
}

const DAY_MS = 24 * 60 * 60 * 1000;
const AMPLE = { limit: 1e9, periodMs: DAY_MS };
/** So slow to refill that no permit returns, and no alarm fires, during a run. */
const SCARCE = { limit: 10, periodMs: DAY_MS };

const USUAL = { connections: 64, keys: 1, traffic: bareRequest, status: 200, isBilled: true } as const;

/** In the order in which they run. Those with many keys come last, as their evictions and alarms disturb what follows. */
export const workloadsFor = (originUrl: string): Workload[] => [
  hotKey(),
  {
    ...USUAL,
    name: "quota",
    title: "one hot key under a monthly quota",
    contenders: [middleware(AMPLE, { algorithm: "fixed-window", period: "month" }), peer(AMPLE)],
    targets: [{ figure: "speed", bound: 2 }],
  },
  {
    ...USUAL,
    name: "flood",
    title: "a flood on a spent key",
    status: 429,
    contenders: [middleware(SCARCE), peer(SCARCE)],
    targets: [
      { figure: "speed", bound: 7 },
      { figure: "calls", bound: 0.01 },
    ],
  },
  {
    ...USUAL,
    name: "single",
    title: "one connection",
    connections: 1,
    isBilled: false,
    contenders: [middleware(AMPLE), peer(AMPLE)],
    targets: [{ figure: "latency", bound: 0.7 }],
  },
  {
    ...USUAL,
    name: "sliding",
    title: "a sliding window that is nearly full",
    isBilled: false,
    contenders: [fullWindow(100_000), fullWindow(10_000)],
    targets: [{ figure: "speed", bound: 0.8 }],
  },
  jsonApi(),
  {
    ...USUAL,
    name: "rules",
    title: "the proxy, when the last of many rules matches",
    isBilled: false,
    contenders: [manyRules(200, AMPLE, originUrl), manyRules(20, AMPLE, originUrl)],
    targets: [{ figure: "cpu", bound: 2 }],
  },
  proxy(originUrl),
  {
    ...proxy(originUrl),
    name: "readers",
    title: "the proxy, 200 keys",
    keys: 200,
    targets: [{ figure: "speed" }],
  },
  {
    ...USUAL,
    name: "warm",
    title: "200 warm keys",
    keys: 200,
    contenders: [middleware(AMPLE), peer(AMPLE)],
    targets: [{ figure: "speed", bound: 3.5 }],
  },
  newKeys(),
];

function hotKey(): Workload {
  const plain = middleware(AMPLE);
  const leased = leasing(plain);
  const unlimited = sameBytes(leased);
  return {
    ...USUAL,
    name: "hot",
    title: "one hot key",
    contenders: [plain, peer(AMPLE), leased, unlimited],
    targets: [
      { figure: "speed", bound: 5 },
      { figure: "speed", baseline: unlimited },
      { figure: "speed", subject: leased, baseline: unlimited, bound: 0.8 },
      { figure: "rows", bound: 0.05 },
    ],
  };
}

function jsonApi(): Workload {
  const api = service(AMPLE);
  return {
    ...USUAL,
    name: "api",
    title: "the JSON API, one hot key",
    traffic: jsonCheck,
    contenders: [api, sameBytes(api)],
    targets: [{ figure: "speed", bound: 0.6 }],
  };
}

/** Only the rate of `visitors` is changed, so that the load is granted. */
function proxy(originUrl: string): Workload {
  const weir = shipped(originUrl, ({ POLICIES }) => ({
    POLICIES: { ...POLICIES, visitors: { ...POLICIES.visitors, limit: 6_000_000, burst: 3_000_000 } },
  }));
  const floor = rewriting(originUrl);
  return {
    ...USUAL,
    name: "proxy",
    title: "the proxy, one hot key",
    traffic: reading,
    contenders: [weir, passThrough(originUrl), floor],
    targets: [
      { figure: "speed", bound: 0.8 },
      { figure: "speed", subject: floor },
      { figure: "speed", baseline: floor },
    ],
  };
}

function newKeys(): Workload {
  const plain = middleware(SCARCE);
  return {
    ...USUAL,
    name: "new",
    title: "a new key each request",
    keys: "new",
    contenders: [overdrawing(), peer(SCARCE), plain, EMPTY_CALL],
    targets: [
      { figure: "speed", bound: 1.4 },
      { figure: "speed", subject: plain, bound: 0.9 },
      { figure: "speed", subject: EMPTY_CALL },
      { figure: "dollars", bound: 0.1 },
    ],
  };
}
