export const ROUND_TRIP_MS = 200;
/** Cloudflare must make sure that no other object has a name before it makes one. */
export const FIRST_USE_MS = 200;
