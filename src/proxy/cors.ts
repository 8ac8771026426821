const EXPOSED =
  "RateLimit, RateLimit-Policy, Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, X-Should-Retry";

/**
 * Lets a page from one of `corsOrigins` read the rate-limit headers. Whether it may read the origin's response at
 * all is the origin's choice, so only Weir's own responses get `Access-Control-Allow-Origin`.
 */
export function addCors(
  headers: Headers,
  request: Request,
  corsOrigins: string[],
  author: "weir" | "origin",
): void {
  const pageOrigin = request.headers.get("Origin") ?? "";
  const isListed = corsOrigins.includes(pageOrigin);
  if (author === "weir") headers.append("Vary", "Origin");
  if (!isListed && !corsOrigins.includes("*")) return;
  headers.append("Access-Control-Expose-Headers", EXPOSED);
  if (author === "origin") return;
  headers.set("Access-Control-Allow-Origin", isListed ? pageOrigin : "*");
  if (isListed) headers.set("Access-Control-Allow-Credentials", "true");
}
