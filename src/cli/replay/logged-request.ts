import type { Answer } from "../../rules/attempts.ts";
import type { RequestHeaders } from "../../rules/request-headers.ts";
import type { Network, RequestFacts } from "../../rules/visit.ts";
import type { LogEntry } from "../logs/entry.ts";

/** A URL needs a host. No rule that names one is judged on this, as its domain is reserved for names that are not real. */
const NO_HOST = "site.invalid";

/** The facts of a request from a log, as the Worker would have met it. */
export class LoggedRequest implements RequestFacts {
  readonly method: string;
  readonly url: string;
  readonly headers: RequestHeaders;
  readonly network: Network;
  readonly hasBody = false;

  /** `headerNames` are the headers that rules may list, since a log can only be asked for a header by its name. */
  constructor(entry: LogEntry, headerNames: string[] = []) {
    const { method, host = NO_HOST, target } = entry;
    this.method = method;
    this.url = `https://${host}${target === "*" ? "/*" : target}`;
    this.headers = new EntryHeaders(entry, headerNames);
    this.network = entry.network;
  }

  readBody(): never {
    throw new Error("A log has no bodies, so a rule that reads one should not have been judged.");
  }
}

class EntryHeaders implements RequestHeaders {
  readonly #entry: LogEntry;
  readonly #names: string[];

  constructor(entry: LogEntry, names: string[]) {
    this.#entry = entry;
    this.#names = names;
  }

  get(name: string): string | null {
    const lowerCase = name.toLowerCase();
    // Cloudflare would have set this header to the address that connected.
    return lowerCase === "cf-connecting-ip"
      ? this.#entry.address
      : (this.#entry.headers.get(lowerCase) ?? null);
  }

  has(name: string): boolean {
    return this.get(name) !== null;
  }

  *[Symbol.iterator](): Iterator<[string, string]> {
    for (const name of this.#names) {
      const value = this.get(name);
      if (value !== null) yield [name, value];
    }
  }
}

/** The origin's answer, as far as the log records it. */
export function answerOf({ status = 0, responseHeaders }: LogEntry): Answer {
  const get = (name: string) => responseHeaders.get(name) ?? null;
  // A log joins several cookies with commas. The comma in a cookie's date has no "name=" after it.
  return { status, headers: { get, getSetCookie: () => get("set-cookie")?.split(/, (?=[^\s;,=]+=)/) ?? [] } };
}
