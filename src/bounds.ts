/** Every bound that users can meet. docs/api.md lists them. */

export const MAX_PERMITS = 1e12;
export const MAX_PERIOD_MS = 366 * 24 * 60 * 60 * 1000;
export const MAX_WAIT_MS = 60 * 60 * 1000;
/** A lease must be handed in within the 30 s for which work may outlive its request. */
export const MAX_LEASE_MS = 20_000;
export const MIN_LEASE_MS = 1000;
export const MAX_SLIDING_WINDOW_LIMIT = 100_000;

export const MAX_KEY_BYTES = 512;
export const MAX_BODY_BYTES = 64 * 1024;
export const MAX_CHECKS_PER_CALL = 16;

export const MAX_POLICIES_PER_KEY = 100;
export const MAX_CLIENTS_PER_KEY = 1000;
export const MAX_FORMER_RATES = 3;
export const MAX_LEASES_PER_BUCKET = 1000;
export const MAX_IDS_PER_KEY = 100_000;
export const MIN_ID_LIFETIME_MS = 15 * 60 * 1000;
export const MAX_ID_LIFETIME_MS = 3 * 24 * 60 * 60 * 1000;
/** These cover every window of a minute or more whose ids can still be settled. */
export const MAX_ENDED_WINDOWS = 15;
export const MIN_HOLD_MS = 1000;
export const MAX_PLANS = 32;
export const MAX_TOP_UPS_PER_POLICY = 100;
export const TOP_UP_ID_LIFETIME_MS = 35 * 24 * 60 * 60 * 1000;
/** `history` needs windows of this length or more, and keeps no more of them than this. */
export const MIN_KEPT_PERIOD_MS = 60 * 60 * 1000;
export const MAX_KEPT_WINDOWS = 10_000;
/** Each key on a page of overrides or of usage costs a call, and the Free plan allows a request 1,000. */
export const KEYS_PER_PAGE = 100;

export const MAX_SHARDS = 256;
export const MAX_BANS = 1000;
/** How far back the monitor remembers traffic. */
export const KEPT_MS = 24 * 60 * 60 * 1000;

/** These bound what the proxy reads of a request to find its keys. docs/configuration.md lists them. */
export const MAX_KEYS_PER_RULE = 4;
export const MAX_READ_BODY_BYTES = 16 * 1024 * 1024;

/** Where Cloudflare can confine an object. */
export const JURISDICTIONS = ["eu", "us", "fedramp", "fedramp-high"] as const;
