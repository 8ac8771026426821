import type { LoggedHeaders } from "./entry.ts";
import { unescapeField } from "./escapes.ts";
import { readAddress } from "./request-parts.ts";

const ONE_QUOTED_FIELD = /^ "([^"]+)"$/;

/** The headers in a line of the combined format. Most are never asked for, so they are kept as they were written. */
export class CombinedHeaders implements LoggedHeaders {
  readonly #referer: string;
  readonly #userAgent: string;
  readonly #moreFields: string;

  constructor(referer: string, userAgent: string, moreFields: string) {
    this.#referer = referer;
    this.#userAgent = userAgent;
    this.#moreFields = moreFields;
  }

  get(name: string): string | null | undefined {
    if (name === "user-agent") return headerIn(this.#userAgent);
    if (name === "referer") return headerIn(this.#referer);
    return name === "x-forwarded-for" ? forwardedForIn(this.#moreFields) : undefined;
  }
}

const headerIn = (field: string) => (field === "-" ? null : unescapeField(field));

/**
 * nginx's stock format `main` ends in X-Forwarded-For, but a log does not name its fields. So a field counts as that
 * header only if it stands alone there and ends in an address, as the list does when a proxy has added to it. A "-"
 * could stand for any field, and tells nothing.
 */
function forwardedForIn(moreFields: string): string | undefined {
  const field = ONE_QUOTED_FIELD.exec(moreFields)?.[1];
  if (field === undefined) return undefined;
  const lastHop = field.slice(field.lastIndexOf(",") + 1).trim();
  // An address with a port is far more likely to be nginx's $upstream_addr.
  return readAddress(lastHop) === lastHop ? unescapeField(field) : undefined;
}
