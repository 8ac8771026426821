/**
 * Writes one structured line. Logs are billed, so this is for rare events and never for each request. The line is JSON,
 * so that nobody's text can pose as another line.
 */
export function log(level: "info" | "error", event: string, fields: object): void {
  console[level](JSON.stringify({ event, ...fields }));
}

const REPEAT_AFTER_MS = 10_000;
const outages = new Map<string, { quietUntilMs: number; count: number }>();

/**
 * Logs a failure that may come in floods. It writes one line per event every ten seconds, with the count since the last
 * line.
 */
export function logOutage(event: string, cause: unknown, fields: object = {}): void {
  const nowMs = Date.now();
  const outage = outages.get(event) ?? { quietUntilMs: 0, count: 0 };
  outages.set(event, outage);
  outage.count++;
  if (nowMs < outage.quietUntilMs) return;
  log("error", event, { ...fields, cause: String(cause), count: outage.count });
  outages.set(event, { quietUntilMs: nowMs + REPEAT_AFTER_MS, count: 0 });
}

/**
 * Logs that requests without an address share one key. Otherwise the refusals that follow would look like an attack.
 */
export function logMissingAddress(): void {
  const cause = "a request had no CF-Connecting-IP, and all such requests share the key ip:unknown";
  logOutage("no-client-address", `${cause}. Is the transform "Remove visitor IP headers" on?`);
}
