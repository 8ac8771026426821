import { WeirError } from "../error.ts";
import type { TokenRole } from "../operations/table.ts";
import type { Env } from "./service.ts";

const SECRETS = { admin: "ADMIN_TOKEN", api: "API_TOKEN", read: "READ_TOKEN" } as const;
const ROLES = Object.keys(SECRETS) as TokenRole[];

const encoder = new TextEncoder();

/**
 * Which of the `accepted` roles the request's bearer token has. Throws a 401 if it has no role at all, and a 403 if it
 * has another. A secret that is not set opens nothing.
 */
export function authorize(request: Request, env: Env, accepted: TokenRole[]): TokenRole {
  const token = /^bearer\s(.*)/i.exec(request.headers.get("Authorization") ?? "")?.[1]?.trim();
  const given = encoder.encode(token);
  const isHeld = (role: TokenRole) => given.length > 0 && matches(given, env[SECRETS[role]]);
  const role = ROLES.find((role) => accepted.includes(role) && isHeld(role));
  if (role) return role;
  const needed = accepted.map((role) => SECRETS[role]).join(" or ");
  if (ROLES.some(isHeld)) throw new WeirError(403, `Authorization: this operation needs ${needed}`);
  throw new WeirError(401, `Authorization: expected Bearer and the ${needed} secret`);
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
