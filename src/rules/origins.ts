import { ANY_HOST } from "../by-origin.ts";

export interface Fetches {
  fetch(url: string, init: RequestInit): Promise<Response>;
}

/** One entry of ORIGIN: where the allowed requests for some hosts go. With no `baseUrl` they keep their own URL. */
export interface Origin {
  /** What the monitor counts it under. This comes from the configuration, so no visitor can add a name. */
  name: string;
  /** Each is a canonical host name, or a "*" and the end of one. */
  hosts: string[];
  baseUrl?: string;
  hasBasePath?: boolean;
  binding?: Fetches;
  /** `baseUrl`, if `rewriteHost` translates to and from it. */
  rewrittenUrl?: URL;
}

/** A URL has put its host in lower case and in ASCII. What is left is the dot that may end a name. */
export const canonicalHostOf = ({ hostname }: Pick<URL, "hostname">) => hostname.replace(/(?<!\.)\.+$/, "");

/** The canonical name of a host as somebody typed it, which may be with a port, or as a whole URL. */
export function hostTypedIn(typed: string): string | undefined {
  const url = typed.trim().replace(/^(?!https?:\/\/)/i, "https://");
  const host = !url.includes("@") && URL.canParse(url) ? canonicalHostOf(new URL(url)) : "";
  return /^(?:[\w-]+(?:\.[\w-]+)*|\[.+\])$/.test(host) ? host : undefined;
}

/** The origin whose pattern is the most specific for this host: the name itself, or else the longest that matches. */
export function originFor<Entry extends Origin>(origins: Entry[], url: Pick<URL, "hostname">) {
  let found: Entry | undefined;
  let foundLength = 0;
  let host: string | undefined;
  for (const origin of origins) {
    for (const pattern of origin.hosts) {
      if (pattern !== ANY_HOST) {
        host ??= canonicalHostOf(url);
        if (pattern === host) return origin;
        if (pattern[0] !== "*" || !host.endsWith(pattern.slice(1))) continue;
      }
      if (pattern.length <= foundLength) continue;
      found = origin;
      foundLength = pattern.length;
    }
  }
  return found;
}

/** Whether the host decides where a request goes, or whether it goes anywhere. */
export const goesByHost = (origins: Origin[]) => origins.some(({ hosts }) => hosts[0] !== ANY_HOST);
