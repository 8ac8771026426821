/** A request to be written to a made-up access log. */
export interface Logged {
  atMs: number;
  address: string;
  method?: string;
  target?: string;
  status?: number;
  userAgent?: string;
  /** Only the combined format has these two. */
  user?: string;
  referer?: string;
  /** Only Caddy's format has the fields from here on. */
  host?: string;
  durationMs?: number;
  headers?: Record<string, string>;
  responseHeaders?: Record<string, string>;
}

const BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";

/** The line that Apache and nginx write. Its time is in whole seconds. */
export function combinedLine(logged: Logged): string {
  const { atMs, address, method = "GET", target = "/", status = 200, userAgent = BROWSER } = logged;
  const { user = "-", referer = "https://example.com/" } = logged;
  const [, day, month, year, time] = new Date(atMs).toUTCString().split(" ");
  const request = `"${method} ${target} HTTP/1.1" ${status} 5120`;
  return `${address} - ${user} [${day}/${month}/${year}:${time} +0000] ${request} "${referer}" "${userAgent}"\n`;
}

/** The line that Caddy writes when the request has ended. */
export function caddyLine(logged: Logged): string {
  const { atMs, address, method = "GET", target = "/", status = 200, userAgent = BROWSER } = logged;
  const { host = "example.com", durationMs = 0, headers, responseHeaders = {} } = logged;
  const listed = (all: Record<string, string>) =>
    Object.fromEntries(Object.entries(all).map(([name, value]) => [name, [value]]));
  const sent = listed({ "User-Agent": userAgent, ...headers });
  return `${JSON.stringify({
    level: "info",
    ts: (atMs + durationMs) / 1000,
    logger: "http.log.access",
    msg: "handled request",
    request: { remote_ip: address, proto: "HTTP/2.0", method, host, uri: target, headers: sent },
    duration: durationMs / 1000,
    size: 5120,
    status,
    resp_headers: listed(responseHeaders),
  })}\n`;
}

/** The line that nginx writes under a `log_format` of JSON that keeps its variables' names. */
export function nginxJsonLine(logged: Logged): string {
  const { atMs, address, method = "GET", target = "/", status = 200, userAgent = BROWSER } = logged;
  return `${JSON.stringify({
    time_iso8601: `${new Date(atMs).toISOString().slice(0, 19)}+00:00`,
    remote_addr: address,
    request: `${method} ${target} HTTP/1.1`,
    status: String(status),
    body_bytes_sent: "5120",
    http_referer: "https://example.com/",
    http_user_agent: userAgent,
  })}\n`;
}
