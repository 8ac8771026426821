import { parse } from "../config/parse.ts";
import { numberOrText, wholeNumber } from "../config/values.ts";

/** `weir dev` listens here, and the operations go here unless they are told otherwise. */
export const HOST = "127.0.0.1";
export const DEFAULT_PORT = 8787;

/** Only `wrangler dev` is handed these, so no deployment can get them. */
export const DEV_TOKENS = { API_TOKEN: "dev-api-token", ADMIN_TOKEN: "dev-admin-token" };

export function localPort(flag?: unknown): number {
  return parse(numberOrText(wholeNumber(0, 65_535)), flag ?? (process.env.PORT || DEFAULT_PORT), "PORT");
}
