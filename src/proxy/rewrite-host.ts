/*
 * A Worker cannot set `Host`, so an origin that is given as a URL sees its own name there. It then refuses forms
 * whose `Origin` is the public name, and redirects to its own. `rewriteHost` translates between the two names.
 * Throughout, `publicUrl` is what the visitor asked for, and `baseUrl` is ORIGIN.
 */

const basePathOf = ({ pathname }: URL) => pathname.replace(/\/$/, "");

/** Only what names the public site exactly is translated, so another site's request stays another site's. */
export function translateRequest(headers: Headers, publicUrl: URL, baseUrl: URL): void {
  if (headers.get("Origin") === publicUrl.origin) headers.set("Origin", baseUrl.origin);
  // `Destination` is where WebDAV moves or copies a file to.
  for (const name of ["Referer", "Destination"]) {
    const url = headers.get(name);
    if (url?.startsWith(`${publicUrl.origin}/`))
      headers.set(name, baseUrl.origin + basePathOf(baseUrl) + url.slice(publicUrl.origin.length));
  }
}

const WHOLE_VALUE = /^()(.+)/;

/** The headers that send a visitor somewhere. Each pattern has two groups: what comes before a location, and that. */
const LOCATIONS = Object.entries({
  Location: WHOLE_VALUE,
  "Content-Location": WHOLE_VALUE,
  // These are how htmx and Inertia redirect.
  "HX-Redirect": WHOLE_VALUE,
  "X-Inertia-Location": WHOLE_VALUE,
  Link: /((?:^|,)\s*<)([^<>]*)/g,
  Refresh: /^([\d.]+[\s;,]+(?:url\s*=\s*)?["']?)(.*?(?=["']?$))/i,
  // A container registry sends its visitors here for their token.
  "WWW-Authenticate": /(\bBearer\s+realm=")(https?:[^"]*)/gi,
});

export function translateResponse(headers: Headers, publicUrl: URL, baseUrl: URL): void {
  const translate = (_match: string, before: string, location: string) =>
    before + (publicLocationOf(location, publicUrl, baseUrl) ?? location);
  for (const [name, pattern] of LOCATIONS) {
    const value = headers.get(name);
    if (value) headers.set(name, value.replace(pattern, translate));
  }
  const cookies = headers.getSetCookie();
  if (cookies.length > 0) headers.delete("Set-Cookie");
  for (const cookie of cookies) headers.append("Set-Cookie", publicCookieOf(cookie, publicUrl, baseUrl));
}

/**
 * Returns the location under the public name, or nothing if it is right as it stands or leads somewhere that Weir does
 * not serve.
 */
function publicLocationOf(location: string, publicUrl: URL, baseUrl: URL): string | undefined {
  const isPathOnly = /^\/(?![/\\])/.test(location);
  const isRelative = !/^(?:[/\\]|https?:)/i.test(location);
  if (isRelative || (isPathOnly && !basePathOf(baseUrl))) return undefined;
  const url = URL.parse(location, baseUrl.href);
  // Either scheme will do, as an origin behind its own TLS proxy often takes itself for http.
  const path = url?.host === baseUrl.host ? publicPathOf(url.pathname, baseUrl) : undefined;
  if (!url || path === undefined) return undefined;
  // On its own, a path that starts with two slashes would name another host.
  return (isPathOnly && !path.startsWith("//") ? "" : publicUrl.origin) + path + url.search + url.hash;
}

function publicPathOf(path: string, baseUrl: URL): string | undefined {
  const basePath = basePathOf(baseUrl);
  return `${path}/`.startsWith(`${basePath}/`) ? path.slice(basePath.length) || "/" : undefined;
}

function publicCookieOf(cookie: string, publicUrl: URL, baseUrl: URL): string {
  return cookie
    .replace(/;\s*domain\s*=\s*\.?([^;]*)/gi, (attribute, typed: string) => {
      const covers = ({ hostname }: URL) => `.${hostname}`.endsWith(`.${typed.trim().toLowerCase()}`);
      // With no Domain, a cookie belongs to the host that the browser asked.
      return covers(baseUrl) && !covers(publicUrl) ? "" : attribute;
    })
    .replace(/(;\s*path\s*=\s*)(\/[^;]*)/gi, (_attribute, label: string, path: string) => {
      return label + (publicPathOf(path.trim(), baseUrl) ?? path);
    });
}
