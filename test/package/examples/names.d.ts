// The examples in doc comments may use these names without declaring them.

declare const createLimiter: typeof import("edge-weir").createLimiter;
declare const createWorker: typeof import("edge-weir").createWorker;
declare const createClient: typeof import("edge-weir/client").createClient;
declare const createGuard: typeof import("edge-weir/client").createGuard;
declare const rateLimitHeaders: typeof import("edge-weir/client").rateLimitHeaders;
declare const WeirError: typeof import("edge-weir/client").WeirError;
declare const rateLimit: typeof import("edge-weir/hono").rateLimit;
declare const createTestLimiter: typeof import("edge-weir/testing").createTestLimiter;
declare const Hono: typeof import("hono").Hono;

declare const env: Env;
declare const weir: import("edge-weir/client").Client;
declare const handle: import("edge-weir/client").LimiterHandle;
declare const limiter: import("edge-weir/testing").TestLimiter;
declare const guard: import("edge-weir/client").Guard;
declare const request: Request;
declare const ctx: ExecutionContext;
declare const user: { id: string };
declare const signal: AbortSignal;
