import type { Forwarding } from "../rules/plan.ts";
import { translateRequest } from "./rewrite-host.ts";

/** These headers concern only one connection (RFC 9110, section 7.6.1). */
const HOP_BY_HOP = /^(connection|proxy-connection|keep-alive|te|transfer-encoding|upgrade)$/;
/** An origin might take these headers as a proxy's report of who asked, and for what. */
const FORWARDING =
  /^(host|forwarded(-for)?|x-forwarded(-.*)?|x-real-ip|(true-|x-|x-cluster-)?client-ip|x-(original|rewrite)-url)$/;

/** Drops the headers that speak of the connection on which a message came, and any that `isUnwanted` picks. */
export function withoutHopByHop(original: Headers, isUnwanted?: (name: string) => boolean): Headers {
  const headers = new Headers(original);
  const names = [...original.keys()];
  const named = names.includes("connection")
    ? original
        .get("Connection")
        ?.toLowerCase()
        .split(/\s*,\s*/)
    : undefined;
  for (const name of names) {
    if (HOP_BY_HOP.test(name) || named?.includes(name) || isUnwanted?.(name)) headers.delete(name);
  }
  return headers;
}

/**
 * CGI-style servers read "_" as "-". Cloudflare's own headers can be trusted, but not a client's copy that is spelled
 * with "_".
 */
function isForwarding(name: string): boolean {
  if (!name.includes("_")) return FORWARDING.test(name);
  const asRead = name.replaceAll("_", "-");
  return FORWARDING.test(asRead) || asRead.startsWith("cf-");
}

interface Destination {
  isZone: boolean;
  /** The origin's URL, if `rewriteHost` is on. */
  rewrittenTo?: URL;
}

/** The client's headers as the origin gets them, with Weir's word on who asked and under which name. */
export function originHeadersOf(sent: Headers, { client, url }: Forwarding, to: Destination): Headers {
  // `Expect` would have the origin send a go-ahead that nobody is waiting for.
  const headers = withoutHopByHop(sent, (name) => name === "expect" || isForwarding(name));
  if (sent.get("Upgrade")?.toLowerCase() === "websocket") headers.set("Upgrade", "websocket");

  if (client.address) {
    const address = client.address.toString();
    headers.set("X-Forwarded-For", address);
    // Within a zone, Cloudflare makes the origin's CF-Connecting-IP from this one.
    headers.set("X-Real-IP", address);
    if (client.address !== client.peer) headers.set("CF-Connecting-IP", address);
  }

  // Frameworks compare `Origin` with `X-Forwarded-Proto` and `X-Forwarded-Host` where those are present, so all three
  // must agree.
  if (to.rewrittenTo) translateRequest(headers, url, to.rewrittenTo);
  headers.set("X-Forwarded-Proto", (to.rewrittenTo ?? url).protocol.slice(0, -1));
  // Within a zone the host stays, and this header is part of the cache key, so it would make purges by URL miss.
  if (!to.rewrittenTo && !to.isZone) headers.set("X-Forwarded-Host", url.host);
  return headers;
}
