import type { Role } from "../operations/table.ts";
import type { Env } from "./service.ts";

const encoder = new TextEncoder();

/** Who the request's bearer token says it is from. A secret that is not set opens nothing. */
export function roleOf(request: Request, env: Env): Role | undefined {
  const token = /^bearer\s(.*)/i.exec(request.headers.get("Authorization") ?? "")?.[1]?.trim();
  if (!token) return undefined;
  const given = encoder.encode(token);
  if (matches(given, env.ADMIN_TOKEN)) return "admin";
  return matches(given, env.API_TOKEN) ? "api" : undefined;
}

/**
 * Compares in a time that depends only on the length of what was given, so that timing reveals nothing of the secret.
 */
function matches(given: Uint8Array, secret = ""): boolean {
  // A secret piped in from a file often ends in a newline.
  const wanted = encoder.encode(String(secret).trim());
  const isSameLength = given.length === wanted.length;
  return crypto.subtle.timingSafeEqual(given, isSameLength ? wanted : given) && isSameLength;
}
