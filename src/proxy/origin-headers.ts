import { needsText } from "../rules/attempts.ts";
import { withoutPass } from "../rules/pass-cookie.ts";
import type { Forwarding } from "../rules/route.ts";
import type { ProxyContext } from "./proxy.ts";
import { translateRequest } from "./rewrite-host.ts";

/** These headers concern only one connection (RFC 9110, section 7.6.1). */
const HOP_BY_HOP = /^(connection|proxy-connection|keep-alive|te|transfer-encoding|upgrade)$/;
/** An origin might take these headers as a proxy's report of who asked, and for what. */
const FORWARDING =
  /^(host|forwarded(-for)?|x-forwarded(-.*)?|x-real-ip|(true-|x-|x-cluster-)?client-ip|x-(original|rewrite)-url)$/;

/** Drops the headers that speak of the connection on which a message came, and any that `isUnwanted` picks. */
export function dropHopByHop(headers: Headers, isUnwanted?: (name: string) => boolean): void {
  const names: string[] = [];
  let named: string[] | undefined;
  // Unlike an iterator, this leaves the runtime no object of its own to collect.
  headers.forEach((value, name) => {
    names.push(name);
    if (name === "connection") named = value.toLowerCase().split(/\s*,\s*/);
  });
  for (const name of names) {
    if (HOP_BY_HOP.test(name) || named?.includes(name) || isUnwanted?.(name)) headers.delete(name);
  }
}

/**
 * CGI-style servers read "_" as "-". Cloudflare's own headers can be trusted, but not a visitor's copy that is spelled
 * with "_".
 */
function isForwarding(name: string): boolean {
  if (!name.includes("_")) return FORWARDING.test(name);
  const asRead = name.replaceAll("_", "-");
  return FORWARDING.test(asRead) || asRead.startsWith("cf-");
}

/** `Expect` would have the origin send a go-ahead that nobody is waiting for. */
const isUnwanted = (name: string) => name === "expect" || isForwarding(name);

function dropPass(headers: Headers): void {
  const sent = headers.get("Cookie");
  const kept = withoutPass(sent);
  if (kept === sent) return;
  if (kept === null) headers.delete("Cookie");
  else headers.set("Cookie", kept);
}

/** The visitor's headers as the origin gets them, saying who asked and under which name. */
export function originHeadersOf({ live, route, parts }: ProxyContext<Forwarding>): Headers {
  const { visitor, url, origin } = route;
  const { settings } = parts.config;
  const rewrittenUrl = origin?.rewrittenUrl;
  const headers = new Headers(live.headers);
  dropHopByHop(headers, isUnwanted);
  if (live.headers.get("Upgrade")?.toLowerCase() === "websocket") headers.set("Upgrade", "websocket");
  if (settings.overload) dropPass(headers);
  // An answer that Weir could not decompress would count as a failure.
  if (needsText(route)) headers.set("Accept-Encoding", "identity");

  const { address, peer } = visitor;
  if (address) {
    headers.set("X-Forwarded-For", address);
    // Within a zone, Cloudflare makes the origin's CF-Connecting-IP from this one.
    headers.set("X-Real-IP", address);
    if (address !== peer) headers.set("CF-Connecting-IP", address);
  }

  // Frameworks compare `Origin` with `X-Forwarded-Proto` and `X-Forwarded-Host` where those are present, so all three
  // must agree.
  if (rewrittenUrl) translateRequest(headers, url, rewrittenUrl);
  headers.set("X-Forwarded-Proto", (rewrittenUrl ?? url).protocol.slice(0, -1));
  // Within a zone the host stays, and this header is part of the cache key, so it would make purges by URL miss.
  if (!rewrittenUrl && (origin?.baseUrl || origin?.binding)) headers.set("X-Forwarded-Host", url.host);
  return headers;
}
