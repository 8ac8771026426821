import { Hono } from "hono";
import { OWN_PATH } from "../paths.ts";
import { HTML, ICON, SCRIPT, STYLE } from "./assets.generated.ts";

const PATH = `${OWN_PATH}/dashboard`;

/** The page and its files. They hold nothing secret: the page asks for the token, and calls the JSON API. */
export function dashboardRoutes() {
  return new Hono()
    .on("GET", [PATH, `${PATH}/`], page)
    .get(`${PATH}/page.js`, () => file(SCRIPT, "text/javascript"))
    .get(`${PATH}/page.css`, () => file(STYLE, "text/css"))
    .get(`${PATH}/icon.svg`, () => file(ICON, "image/svg+xml"));
}

/** The page shares its origin with the proxied site, so it is shut off from that site as far as headers can. */
function page(): Response {
  // The policy uses a nonce, because 'self' would also admit every script and style that the site serves.
  const nonce = crypto.randomUUID();
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src 'nonce-${nonce}'`,
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ];
  return file(HTML.replaceAll("NONCE", nonce), "text/html", {
    "Content-Security-Policy": policy.join("; "),
    // A page of the site that opens this one gets no handle on it, unless that page sends both of these headers too.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
    "Referrer-Policy": "no-referrer",
  });
}

function file(text: string, mediaType: string, headers: Record<string, string> = {}): Response {
  return new Response(text, {
    headers: {
      "Content-Type": `${mediaType}; charset=utf-8`,
      "Cache-Control": "no-store",
      "Cross-Origin-Resource-Policy": "same-origin",
      "X-Content-Type-Options": "nosniff",
      "X-Robots-Tag": "noindex",
      ...headers,
    },
  });
}
