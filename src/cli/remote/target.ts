import { isLoopback } from "../../config/origin.ts";
import { DEV_TOKENS, HOST, localPort } from "../loopback.ts";

/** Where operations go. */
export interface Target {
  url: string;
  token: string;
  /** Whether each of the two is that of `weir dev`, because the environment names none. */
  isDefaultUrl: boolean;
  isDefaultToken: boolean;
}

/** Reads `WEIR_URL` and `WEIR_TOKEN`. No message quotes either, as the token may have been put in the wrong one. */
export function readTarget(): Target {
  const [typedUrl, typedToken] = [process.env.WEIR_URL?.trim(), process.env.WEIR_TOKEN?.trim()];
  const url = typedUrl ? withScheme(typedUrl) : `http://${HOST}:${localPort()}`;
  if (!typedToken && URL.canParse(url) && !isLoopback(url))
    throw new Error(
      "WEIR_TOKEN is not set. Set it to the ADMIN_TOKEN, API_TOKEN or READ_TOKEN of the Weir at WEIR_URL.",
    );
  return {
    url,
    token: typedToken || DEV_TOKENS.ADMIN_TOKEN,
    isDefaultUrl: !typedUrl,
    isDefaultToken: !typedToken,
  };
}

/** People leave the scheme out. A token must not travel in the clear, so only this machine is taken to be on http. */
function withScheme(typed: string): string {
  if (typed.includes("://")) return typed;
  if (isLoopback(`http://${typed}`)) return `http://${typed}`;
  return /^[\w-]+(\.[\w-]+)*\.[a-z]{2,}(:\d+)?(\/|$)/i.test(typed) ? `https://${typed}` : "";
}
