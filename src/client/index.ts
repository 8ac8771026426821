export { WeirError } from "../error.ts";
export { type HeaderStyle, rateLimitHeaders } from "../http/headers.ts";
export type * from "../operations/public-types.ts";
export { type Client, createClient, type EmbeddedClient } from "./client.ts";
export type { LimiterHandle, WaitOptions } from "./handle.ts";
export type { HttpTransport } from "./transports/http.ts";
export type { Transport } from "./transports/transport.ts";

// The guard, for frameworks other than Hono.

export type { Admitted } from "./guard/admitted.ts";
export { type Admission, createGuard, type Guard } from "./guard/guard.ts";
export type { GuardCheck, GuardOptions } from "./guard/options.ts";
