import { isIPv6 } from "node:net";
import { isPlainIPv4 } from "../../rules/address.ts";
import { NOT_HTTP, type Skip } from "./parsed.ts";

const TUNNEL: Skip = { cause: "a CONNECT, which asks for a tunnel and has no path", suggests: "log" };
const METHOD = /^[A-Za-z][\w-]{0,31}$/;
const ABSOLUTE_FORM = /^https?:\/\/([^/?#]*)/i;
const ADDRESS_AND_PORT = /^(?:\[([^\]]+)\](?::\d{1,5})?|([\d.]+):\d{1,5})$/;
const HOST_AND_PORT = /^(\[[\da-f:.]+\]|[\w.-]+)(?::\d{1,5})?$/i;
/** The longest IPv6 address with a zone, brackets and a port is shorter than this. */
const MAX_ADDRESS_CHARACTERS = 80;

/** Returns an address without its port, brackets and zone, or undefined if the text is no address. */
export function readAddress(text: string): string | undefined {
  if (isPlainIPv4(text)) return text;
  if (text.length > MAX_ADDRESS_CHARACTERS || !text.includes(":")) return undefined;
  const match = ADDRESS_AND_PORT.exec(text);
  const address = match?.[1] ?? match?.[2] ?? text;
  // This accepts nothing that `parseAddress` refuses, and takes a fraction of its time.
  if (isIPv6(address)) return address.split("%", 1)[0];
  return isPlainIPv4(address) ? address : undefined;
}

/** Returns a host in lower case and without its port. nginx writes "_" or "-" for a server that has no name. */
export function readHost(text: string): string | undefined {
  const host = HOST_AND_PORT.exec(text)?.[1];
  return host === "_" || host === "-" ? undefined : host?.toLowerCase();
}

export interface Target {
  target: string;
  /** The host that a whole URL names, which counts for more than the Host header (RFC 9112, section 3.2.2). */
  host?: string;
}

export function readTarget(method: string, text: string): Target | Skip {
  if (!METHOD.test(method)) return NOT_HTTP;
  if (method === "CONNECT") return TUNNEL;
  if (text.startsWith("/") || (text === "*" && method === "OPTIONS")) return { target: text };
  const absolute = ABSOLUTE_FORM.exec(text);
  if (!absolute) return NOT_HTTP;
  const authority = absolute[1] as string;
  const rest = text.slice(absolute[0].length);
  return {
    target: rest.startsWith("/") ? rest : `/${rest}`,
    host: readHost(authority.slice(authority.lastIndexOf("@") + 1)),
  };
}

/** Servers write 0 when they sent no status. */
export function readStatus(value: unknown): number | undefined {
  const status = readAmount(value);
  return status !== undefined && status >= 100 && status <= 999 ? status : undefined;
}

/** Reads a whole number that is not negative. Tools that pass JSON logs on often turn numbers into strings. */
export function readAmount(value: unknown): number | undefined {
  const amount = typeof value === "string" && value !== "" ? Number(value) : value;
  return Number.isSafeInteger(amount) && (amount as number) >= 0 ? (amount as number) : undefined;
}
