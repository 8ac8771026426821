// The public names and the loose inputs that users' programs rely on.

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

// A test double that serves as a transport needs only the operations that are called.
export const rate: StatedRate = { algorithm: "token-bucket", limit: 5, period: "1s", scope: "overall" };
const [decision, joint] = answers;
const operations = { check: async () => decision, checkAll: async () => joint };

export const double: Client = createClient(operations);
rateLimitHeaders(decision, "both" satisfies HeaderStyle);
rateLimitHeaders(joint);
rateLimit({ transport: () => client, policy: "api" });
rateLimit({
  transport: operations,
  policy: "api",
  onRefused: (c, refused: Decision) => c.json(refused, 429),
});
