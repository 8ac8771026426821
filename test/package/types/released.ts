// A user's program that compiles against the first release, and so must compile against every later one. Add to it only
// what compiles against that release too.

import {
  type AdminOperations,
  createLimiter,
  createWorker,
  type Decision,
  type EmbeddedLimiter,
  type JointDecision,
  type LimiterOptions,
  type Operations,
  type WorkerOptions,
} from "edge-weir";
import {
  type CheckRequest,
  type Client,
  createClient,
  type EmbeddedClient,
  type HeaderStyle,
  type HttpTransport,
  type KeyReport,
  type LimiterHandle,
  type RateInput,
  rateLimitHeaders,
  type StatedRate,
  type Transport,
  type WaitOptions,
} from "edge-weir/client";
import { rateLimit } from "edge-weir/hono";

declare const keys: DurableObjectNamespace;
declare const word: string;

// Configuration that is read from elsewhere has text where a literal would have a word.
const policies = {
  api: { algorithm: word, limit: word, period: 60, scope: word, onError: word, shadow: word },
};
const rules = [{ path: word, method: [word], policy: word, key: word, onMissingKey: word, cost: word }];
const options: WorkerOptions = { policies, rules, settings: { headers: word, timeout: word } };
createWorker(options);

const limiterOptions: LimiterOptions = { policies, timeout: word };
const limiter: EmbeddedLimiter = createLimiter(keys, limiterOptions);
const embedded: EmbeddedClient = createClient(limiter);
const http: HttpTransport = { url: word, token: word };
const client: Client = createClient(http);
const handle: LimiterHandle = embedded.limiter("api", 7, { client: word });

interface NamedRate extends RateInput {
  name: string;
}
const named: NamedRate = { name: "exports", limit: 5, period: "2s" };
const request: CheckRequest = { policy: named, key: 7 };
const doubled = (input: RateInput): RateInput => ({
  ...input,
  limit: Number(input.limit) * 2,
  period: input.period.toString(),
});
await handle.setRate(doubled(named));
await handle.acquire(1, { maxWait: "1s" } satisfies WaitOptions);

// Weir's own answers and operations fit the exported names.
export const answers: [Decision, JointDecision, KeyReport] = [
  await client.check(request),
  await client.checkAll({ checks: [request] }),
  await client.inspect({ key: 7 }),
];
export const real: [Operations, AdminOperations, Transport] = [limiter, client, limiter];

// So do test doubles.
const rate: StatedRate = { algorithm: "token-bucket", limit: 5, period: "1s", scope: "overall" };
const standing = { limit: 5, periodMs: 1000, remaining: 4, resetMs: 200 };
const verdict = { allowed: true, retryAfterMs: 0, waitMs: 0 };
const decision: Decision = { ...verdict, ...standing, policy: "api", key: "ada" };
const joint: JointDecision = { ...verdict, decisions: [decision] };
const report: KeyReport = {
  key: "ada",
  buckets: [{ policy: "api", rate, ...standing }],
  rates: [],
  blocks: [],
};
const counts = { allowed: 0, refused: 0, wouldRefuse: 0, degraded: 0 };
const rankings = { topRefused: [], topWouldRefuse: [], topAddresses: [] };

const operations: Operations = {
  check: async ({ key }) => ({ ...decision, key: String(key) }),
  checkAll: async () => joint,
  acquire: async () => decision,
  peek: async () => decision,
  settle: async () => ({ settled: true, remaining: 4 }),
  setRate: async (asked) => ({
    applied: true,
    rate: asked.rate && { ...rate, limit: Number(asked.rate.limit) },
  }),
  getRate: async () => ({ rate }),
};

const admin: AdminOperations = {
  ...operations,
  block: async () => report,
  unblock: async () => report,
  reset: async () => report,
  inspect: async () => report,
  explain: async () => ({ matches: [{ rule: 0, policy: "api", key: "ada", cost: 1 }] }),
  getConfig: async () => ({ policies: [{ name: "api", rate, shadow: false, onError: word }], rules: [] }),
  stats: async () => ({
    totals: counts,
    policies: [],
    stepMs: 1,
    series: [],
    ...rankings,
    bans: [],
    brake: null,
  }),
  ban: async () => ({ bans: [] }),
  unban: async () => ({ bans: [] }),
  brake: async (asked) => ({
    brake: asked.rate && { rate: { ...rate, limit: Number(asked.rate.limit) }, endsAtMs: null },
  }),
};

export const clients: [Client, EmbeddedClient] = [createClient(operations), createClient(admin)];
rateLimitHeaders(decision, "both" satisfies HeaderStyle);
rateLimitHeaders(joint);
rateLimit({ transport: () => admin, policy: "api" });
rateLimit({
  transport: operations,
  policy: "api",
  onRefused: (c, refused: Decision) => c.json(refused, 429),
});
