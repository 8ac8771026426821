import type { ExplainRequest } from "../../operations/explain.ts";
import type { Fields } from "./forms.tsx";

/* Turns the fields of "Try a request" into the request that a browser would send. */

export const SAMPLE_ADDRESS = "192.0.2.7";

interface Parts {
  url: URL;
  headers: Record<string, string>;
  body: string;
}

/** Where the value for each kind of key source goes. A token or a user is given whole, in `Authorization`. */
const PLACES: Record<string, (parts: Parts, value: string, name: string) => void> = {
  header: ({ headers }, value, name) => Object.assign(headers, { [name]: value }),
  cookie: ({ headers }, value, name) =>
    Object.assign(headers, { cookie: [headers.cookie, `${name}=${value}`].filter(Boolean).join("; ") }),
  query: ({ url }, value, name) => url.searchParams.set(name, value),
  bearer: withBearer,
  jwt: withBearer,
  "basic-user": ({ headers }, value) =>
    Object.assign(headers, {
      authorization: `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${value}:`)))}`,
    }),
  body(parts, value, name) {
    const { body } = parts;
    parts.body = /^\s*(\{|$)/.test(body)
      ? JSON.stringify({ ...JSON.parse(body.trim() || "{}"), [name]: value })
      : `${body}&${new URLSearchParams({ [name]: value })}`;
  },
};

function withBearer({ headers }: Parts, value: string): void {
  headers.authorization = `Bearer ${value.replace(/^bearer\s+/i, "")}`;
}

const takeApart = (source: string) => source.split(/:(.*)/) as [kind: string, name?: string];

/** What to ask for when a rule lacks this source, or nothing if the form has a field for it already. */
export function promptFor(source: string): string | undefined {
  const [kind, name] = takeApart(source);
  if (!PLACES[kind]) return undefined;
  if (PLACES[kind] === withBearer) return `Bearer token${name ? `, with the claim ${name}` : ""}`;
  return name ? `${name}, in the ${kind}` : "User name";
}

/** `prompted` are the key sources for which the form has a field, which is named after the source. */
export function readRequest(field: Fields, prompted: string[]): ExplainRequest {
  // A bare path is taken to be on this site, which matters to rules that name a host.
  const typedUrl = field("url").trim().replace(/^\//, `${location.origin}/`);
  if (!URL.canParse(typedUrl)) throw new Error('Expected a URL, or a path that starts with "/".');
  const url = new URL(typedUrl);
  url.search = keepPlusOfEmail(url.search);
  const body = field("body");
  const isForm = /^[^\s{=]+=/.test(body);
  const parts = { url, headers: readHeaders(field("headers")), body: isForm ? keepPlusOfEmail(body) : body };
  for (const source of prompted) {
    const [[kind, name = ""], value] = [takeApart(source), field(source).trim()];
    if (value) PLACES[kind]?.(parts, value, name);
  }
  return {
    method: field("method"),
    url: url.href,
    ip: field("ip").trim() || SAMPLE_ADDRESS,
    country: field("country").trim() || undefined,
    asn: field("asn").trim() || undefined,
    headers: parts.headers,
    body: parts.body || undefined,
  };
}

/** In a form a plus is a space. But a browser would have escaped an @ too, so beside a bare @ it is a plus. */
const keepPlusOfEmail = (form: string) =>
  form.replace(/[^&=]+/g, (value) => (value.includes("@") ? value.replaceAll("+", "%2B") : value));

function readHeaders(text: string): Record<string, string> {
  const lines = text.split("\n").filter((line) => line.trim());
  const entries = lines.map((line) => {
    const [, name, value] = /^([^:]+):(.*)$/.exec(line) ?? [];
    if (!name) throw new Error(`headers: expected a name, a colon and a value on each line, got "${line}"`);
    return [name.trim().toLowerCase(), value];
  });
  return Object.fromEntries(entries);
}
