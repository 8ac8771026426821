const TITLES: Record<number, string> = {
  400: "Bad Request",
  401: "Unauthorized",
  403: "Forbidden",
  404: "Not Found",
  405: "Method Not Allowed",
  409: "Conflict",
  413: "Content Too Large",
  429: "Too Many Requests",
  500: "Internal Server Error",
  502: "Bad Gateway",
  503: "Service Unavailable",
  504: "Gateway Timeout",
};

/** The body of an RFC 9457 problem. `members` are added to it, and may give it a `type`. */
export function problemBody(status: number, detail: string, members?: object): string {
  return JSON.stringify({ type: "about:blank", title: TITLES[status], status, detail, ...members });
}

/** This takes `headers` over, and adds its own to them. */
export function problem(status: number, body: string, headers: Record<string, string>): Response {
  headers["Content-Type"] = "application/problem+json";
  headers["Cache-Control"] = "no-store";
  return new Response(body, { status, headers });
}
