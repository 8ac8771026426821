import { routeOf } from "../../src/rules/route.ts";

/** The route of a request, with no ban and no brake in force. */
export function routeFor(config, target, { method = "GET", headers = {}, body = "", network = {} } = {}) {
  const facts = {
    method,
    url: target.startsWith("/") ? `https://site.example${target}` : target,
    headers: new Headers(headers),
    network,
    hasBody: body !== "",
    readBody: async () => new TextEncoder().encode(body),
  };
  if (!facts.headers.has("CF-Connecting-IP")) facts.headers.set("CF-Connecting-IP", "192.0.2.7");
  return routeOf(facts, config, { controls: {}, shardPick: 0 });
}
