import { parseAddress } from "../../rules/address.ts";
import type { Answer } from "../../rules/attempts.ts";
import type { RequestFacts } from "../../rules/request.ts";
import type { RequestHeaders } from "../../rules/visitor.ts";
import type { LogEntry } from "../logs/entry.ts";
import { CLOUDFLARE, PRIVATE } from "./known-ranges.ts";

/** A URL needs a host. No rule that names one is judged on this, as its domain is reserved for names that are not real. */
const NO_HOST = "site.invalid";
const CONNECTING_IP = "cf-connecting-ip";

/** The facts of a request from a log, as the Worker would have met it. */
export function requestOf(entry: LogEntry, headerNames: string[]): RequestFacts {
  const { method, host = NO_HOST, target, network } = entry;
  const url = `https://${host}${target === "*" ? "/*" : target}`;
  return { method, url, headers: new EntryHeaders(entry, headerNames), network, hasBody: false, readBody };
}

/**
 * Cloudflare would have set this header to the address that connected. Where the log shows that it did stand in front,
 * by its own address or a tunnel's, the logged header is that one. From anywhere else, it is only the visitor's word.
 */
function connectingIpOf({ address, headers }: LogEntry): string {
  const logged = headers.get(CONNECTING_IP);
  const peer = logged && parseAddress(logged) && parseAddress(address);
  return peer && (CLOUDFLARE.has(peer) || PRIVATE.has(peer)) ? logged : address;
}

function readBody(): never {
  throw new Error("A log has no bodies, so a rule that reads one should not have been judged.");
}

export class EntryHeaders implements RequestHeaders {
  readonly #entry: LogEntry;
  readonly #names: string[];

  /** `names` are the headers that rules may list, since a log can only be asked for a header by its name. */
  constructor(entry: LogEntry, names: string[] = []) {
    this.#entry = entry;
    this.#names = names;
  }

  get(name: string): string | null {
    const lowerCase = name.toLowerCase();
    return lowerCase === CONNECTING_IP
      ? connectingIpOf(this.#entry)
      : (this.#entry.headers.get(lowerCase) ?? null);
  }

  has(name: string): boolean {
    return this.get(name) !== null;
  }

  *[Symbol.iterator](): Iterator<[string, string]> {
    for (const name of this.#names) if (this.has(name)) yield [name, this.get(name) as string];
  }
}

/** The origin's answer, as far as the log records it. */
export function answerOf({ status = 0, responseHeaders }: LogEntry): Answer {
  const get = (name: string) => responseHeaders.get(name) ?? null;
  // A log joins several cookies with commas. The comma in a cookie's date has no "name=" after it.
  return { status, headers: { get, getSetCookie: () => get("set-cookie")?.split(/, (?=[^\s;,=]+=)/) ?? [] } };
}
