import {
  BARE,
  type Contender,
  EMPTY_CALL,
  leasing,
  middleware,
  passThrough,
  peer,
  sameBytes,
  sameBytesProxy,
  service,
} from "./contenders.ts";
import { fullWindow } from "./full-window.ts";
import { manyRules } from "./many-rules.ts";

/** A bound on one figure of a contender. Speed, latency and CPU are ratios to a baseline. */
export interface Target {
  figure: "speed" | "latency" | "cpu" | "calls" | "rows";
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

/** These ratios depend on the machine, so each is set below what the slowest one that was tried gives. */
const TIMES_THE_PEER = { hot: 2.5, quota: 2, warm: 2, flood: 3.5 };
/** The share of its speed that a Worker must keep when it gains a limiter that makes no call. */
const SHARE_OF_UNLIMITED = 0.8;

const USUAL = { connections: 64, keys: 1, status: 200, leadInSeconds: 1, isBilled: true } as const;

/** In the order in which they run. Those with many keys come last, as their evictions and alarms disturb what follows. */
export const workloadsFor = (originUrl: string): Workload[] => [
  hotKey(),
  {
    ...USUAL,
    name: "quota",
    title: "one hot key under a monthly quota",
    contenders: [middleware(AMPLE, { algorithm: "fixed-window", period: "month" }), peer(AMPLE)],
    targets: [{ figure: "speed", bound: TIMES_THE_PEER.quota }],
  },
  flood(),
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
  proxy(originUrl),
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
    targets: [{ figure: "speed", bound: TIMES_THE_PEER.warm }],
  },
];

function hotKey(): Workload {
  const plain = middleware(AMPLE);
  const leased = leasing(plain);
  const unlimited = sameBytes(leased);
  return {
    ...USUAL,
    name: "hot",
    title: "one hot key, all granted",
    contenders: [plain, peer(AMPLE), leased, unlimited, EMPTY_CALL, BARE],
    targets: [
      { figure: "rows", bound: 0.05 },
      { figure: "speed", subject: leased, baseline: unlimited, bound: SHARE_OF_UNLIMITED },
      { figure: "speed", baseline: unlimited },
      { figure: "speed", subject: leased },
      { figure: "speed", bound: TIMES_THE_PEER.hot },
    ],
  };
}

function flood(): Workload {
  const plain = middleware(SCARCE);
  const leased = leasing(plain);
  const unlimited = sameBytes(leased);
  return {
    ...USUAL,
    name: "flood",
    title: "a flood on a spent key",
    status: 429,
    contenders: [plain, peer(SCARCE), leased, unlimited],
    targets: [
      { figure: "calls", bound: 0.01 },
      { figure: "speed", subject: leased, baseline: unlimited, bound: SHARE_OF_UNLIMITED },
      { figure: "speed", baseline: unlimited, bound: SHARE_OF_UNLIMITED },
      { figure: "speed", bound: TIMES_THE_PEER.flood },
    ],
  };
}

function proxy(originUrl: string): Workload {
  const plain = service(AMPLE, true, originUrl);
  const leased = leasing(plain);
  const [unlimited, untouched] = [sameBytesProxy(leased, originUrl), passThrough(originUrl)];
  return {
    ...USUAL,
    name: "proxy",
    title: "proxy, one hot key",
    contenders: [plain, service(AMPLE, false, originUrl), leased, unlimited, untouched],
    targets: [
      { figure: "speed", subject: leased, baseline: unlimited, bound: SHARE_OF_UNLIMITED },
      { figure: "speed", subject: leased, baseline: untouched },
      { figure: "speed", baseline: unlimited },
      { figure: "speed", bound: 0.9 },
    ],
  };
}
