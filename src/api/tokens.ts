import { doubtsAboutTokens, MIN_TOKEN_LENGTH, TOKEN_SECRETS, tokenIn } from "../config/token-length.ts";
import { WeirError } from "../error.ts";
import { logOutage } from "../log.ts";
import type { Reporter } from "../monitor/reporter.ts";
import { needsOtherToken, type Role, secretNamesOf } from "../operations/table.ts";
import type { Env } from "./service.ts";

const ROLES = Object.keys(TOKEN_SECRETS) as Role[];

const encoder = new TextEncoder();
const secretsByEnv = new WeakMap<Env, Record<Role, Uint8Array>>();

function secretsOf(env: Env): Record<Role, Uint8Array> {
  const bytesOf = (role: Role) => encoder.encode(tokenIn(env[TOKEN_SECRETS[role]]));
  const secrets = secretsByEnv.get(env) ?? {
    admin: bytesOf("admin"),
    api: bytesOf("api"),
    read: bytesOf("read"),
  };
  secretsByEnv.set(env, secrets);
  return secrets;
}

/**
 * Which of the `accepted` roles the request's bearer token has. Throws a 401 if it has no role at all, and a 403 if it
 * has another. A secret that is not set, or is too short, opens nothing.
 */
export function authorize(request: Request, env: Env, accepted: Role[], reporter: Reporter): Role {
  const token = tokenIn(/^bearer\s(.*)/i.exec(request.headers.get("Authorization") ?? "")?.[1]);
  const isLongEnough = token.length >= MIN_TOKEN_LENGTH;
  const given = encoder.encode(token);
  const secrets = secretsOf(env);
  const isHeld = (role: Role) => isLongEnough && matches(given, secrets[role]);
  const role = ROLES.find((role) => accepted.includes(role) && isHeld(role));
  if (role) return role;
  if (ROLES.some(isHeld)) throw needsOtherToken(accepted);
  if (token) {
    reporter.recordWrongToken();
    logWrongToken(request, env);
  }
  const length = token && !isLongEnough ? `, which must have at least ${MIN_TOKEN_LENGTH} characters` : "";
  throw new WeirError(
    401,
    `Authorization: expected Bearer and the ${secretNamesOf(accepted)} secret${length}`,
  );
}

/** The token stays out of the log, as a wrong one is often a right one with a typo, or some other password. */
function logWrongToken({ headers }: Request, env: Env): void {
  const cause = ["A request's token opened nothing", ...doubtsAboutTokens(env)].join(". ");
  logOutage("wrong-token", cause, { address: headers.get("CF-Connecting-IP") });
}

/**
 * Compares in a time that depends only on the length of what was given, so that timing reveals nothing of the secret.
 */
function matches(given: Uint8Array, wanted: Uint8Array): boolean {
  const isSameLength = given.length === wanted.length;
  return crypto.subtle.timingSafeEqual(given, isSameLength ? wanted : given) && isSameLength;
}
