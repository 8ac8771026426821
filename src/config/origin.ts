import * as v from "valibot";
import { Invalid } from "../invalid.ts";
import { expected, readWith, unexpected } from "./parse.ts";

export interface Fetches {
  fetch(url: string, init: RequestInit): Promise<Response>;
}

/** Where allowed requests go. With no `baseUrl` they keep their own URL. */
export interface Origin {
  baseUrl?: string;
  hasBasePath?: boolean;
  binding?: Fetches;
}

const ACCEPTED = 'an http or https URL, "zone", or a service binding';

/** Parses one http or https URL. The URL parser alone would also take a list or a pattern for some strange host. */
export function parseWebUrl(input: string): URL | undefined {
  const typed = input.trim();
  return /^https?:\/\/[^\s,;*]+$/i.test(typed) && URL.canParse(typed) ? new URL(typed) : undefined;
}

/** Whether a URL leads to this machine, whatever DNS says. */
export const isLoopback = (url: string) =>
  URL.canParse(url) && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);

function readOrigin(input: string | Fetches): Origin {
  if (typeof input !== "string") return { binding: input };
  if (input.trim().toLowerCase() === "zone") return {};
  // The value is not shown here, as it would put a secret in the log.
  if (/[@?#]/.test(input)) throw new Invalid("expected a URL with no credentials, query or fragment");
  const url = parseWebUrl(input);
  if (!url) throw unexpected(ACCEPTED, input);
  const basePath = url.pathname.replace(/\/+$/, "");
  return { baseUrl: url.origin + basePath, hasBasePath: basePath !== "" };
}

export const originSchema = v.pipe(
  v.custom<string | Fetches>(
    (input) => typeof input === "string" || typeof (input as Partial<Fetches> | null)?.fetch === "function",
    expected(ACCEPTED),
  ),
  readWith(readOrigin),
);
