import * as v from "valibot";
import { MAX_ORIGINS } from "../bounds.ts";
import { ANY_HOST } from "../by-origin.ts";
import { WeirError } from "../error.ts";
import { Invalid, shorten } from "../invalid.ts";
import type { Fetches, Origin } from "../rules/origins.ts";
import { formatDuration } from "./duration.ts";
import { readHostPatterns } from "./host-patterns.ts";
import { type OverloadSettings, overloadSettings } from "./overload.ts";
import { expected, parse, readWith, unexpected } from "./parse.ts";
import { fields, flag, isTable, type Table, tidyFlag } from "./values.ts";

/** An entry of ORIGIN that has settings of its own. Those that it leaves out are as in SETTINGS. */
interface OriginEntry {
  /** An http or https URL, `"zone"`, or a service binding. */
  url: string | Fetches;
  rewriteHost?: boolean;
  /** The fields of a table are laid over those of the setting. */
  overload?: v.InferInput<typeof overloadSettings>;
}

/**
 * Where allowed requests go: an http or https URL, `"zone"`, a service binding, or a table of those by host.
 *
 * @example
 * ```ts
 * import type { OriginInput } from "edge-weir";
 *
 * const origin = {
 *   "wiki.example.com": { url: "https://wiki-origin.example.net", overload: { maxInFlight: 40 } },
 *   "*": "zone",
 * } satisfies OriginInput;
 * ```
 */
export type OriginInput = string | Fetches | Record<string, string | Fetches | OriginEntry>;

export interface ConfiguredOrigin extends Origin {
  /** This is there if the origin is under overload control. */
  overload?: OverloadSettings;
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

const isTarget = (input: unknown) =>
  typeof input === "string" || typeof (input as Partial<Fetches> | null)?.fetch === "function";

/** A binding is an object too. */
export const isOriginTable = (input: unknown): input is Table => isTable(input) && !isTarget(input);

function readTarget(input: string | Fetches): Pick<Origin, "baseUrl" | "hasBasePath" | "binding"> {
  if (typeof input !== "string") return { binding: input };
  if (input.trim().toLowerCase() === "zone") return {};
  // The value is not shown here, as it would put a secret in the log.
  if (/[@?#]/.test(input)) throw new Invalid("expected a URL with no credentials, query or fragment");
  const url = parseWebUrl(input);
  if (!url) throw unexpected(ACCEPTED, input);
  const basePath = url.pathname.replace(/\/+$/, "");
  return { baseUrl: url.origin + basePath, hasBasePath: basePath !== "" };
}

const target = v.pipe(v.custom<string | Fetches>(isTarget, expected(ACCEPTED)), readWith(readTarget));
const hostPatterns = v.pipe(v.string(), readWith(readHostPatterns));
const entry = fields({
  url: target,
  rewriteHost: v.optional(flag, false),
  overload: v.optional(overloadSettings),
});

/** Reads ORIGIN, where a lone origin is the table's entry for any host. `settings` are valid, and as they were written. */
export function readOrigins(input: unknown, settings: Table): ConfiguredOrigin[] {
  if (input === undefined) return [];
  const stated = withoutJson(input);
  const entries = isOriginTable(stated) ? Object.entries(stated) : [[ANY_HOST, stated] as const];
  if (entries.length === 0 || entries.length > MAX_ORIGINS)
    throw new WeirError(400, `ORIGIN: expected from 1 to ${MAX_ORIGINS} entries, got ${entries.length}`);

  const taken = new Set<string>();
  return entries.map(([key, value]) => {
    const path = isOriginTable(stated) ? `ORIGIN.${shorten(JSON.stringify(key))}` : "ORIGIN";
    const misplacement = misplacementOf(key, value);
    if (misplacement) throw new WeirError(400, `${path}: ${misplacement}`);
    const hosts = parse(hostPatterns, key, path);
    const repeated = hosts.find((host) => taken.has(host));
    if (repeated) throw new WeirError(400, `${path}: another entry is for ${repeated} too`);
    for (const host of hosts) taken.add(host);
    return {
      name: entries.length > 1 ? hosts.join(", ") : ANY_HOST,
      hosts,
      ...readEntry(value, settings, path),
    };
  });
}

/** Cloudflare's dashboard and the environment hold a table as JSON text. */
export function withoutJson(input: unknown): unknown {
  if (typeof input !== "string" || !input.trim().startsWith("{")) return input;
  try {
    return JSON.parse(input.trim());
  } catch {
    // The parser's own message quotes the text, which may hold a secret.
    throw new WeirError(
      400,
      'ORIGIN: this is not valid JSON, such as {"example.com": "https://example.net"}',
    );
  }
}

/** These keys are valid as host names, but were surely not meant as such. */
function misplacementOf(key: string, value: unknown): string | undefined {
  if (Object.hasOwn(entry.entries, key))
    return `expected a host; this field goes in an entry, as in "*" = { url = "...", rewriteHost = true }`;
  if (/^(POLICIES|RULES|SETTINGS)$/.test(key)) return "expected a host; this var goes above [vars.ORIGIN]";
  if (/^_?(default|fallback)_?$/i.test(key.trim())) return 'expected a host; for all other hosts, write "*"';
  // TOML reads wiki.example.com = "..." as three tables, one inside the other.
  const isCut = /^[\w-]+$/.test(key) && isOriginTable(value) && !("url" in value);
  return isCut
    ? 'expected an origin or a table with a url; in TOML a host needs quotes, as in "a.example"'
    : undefined;
}

function readEntry(value: unknown, settings: Table, path: string) {
  // A fault in an entry that is only a URL is not in any field of it.
  if (!isOriginTable(value)) parse(target, value, path);
  const own = isOriginTable(value) ? value : { url: value };
  const stated = {
    ...own,
    rewriteHost: own.rewriteHost ?? settings.rewriteHost,
    overload: layOver(settings.overload, own.overload),
  };
  const { url, rewriteHost, overload } = parse(entry, stated, path);
  return { ...url, rewrittenUrl: rewriteHost && url.baseUrl ? new URL(url.baseUrl) : undefined, overload };
}

/** An entry that only gives its capacity must not thereby end the site's shadow mode, and turn visitors away. */
function layOver(setting: unknown, own: unknown): unknown {
  if (!isTable(setting)) return own ?? setting;
  if (isTable(own)) return { ...setting, ...own };
  return tidyFlag(own ?? true) === true ? setting : own;
}

/** An entry as admins are shown it. */
export function stateOrigin({ hosts, baseUrl, binding, rewrittenUrl, overload }: ConfiguredOrigin) {
  return {
    hosts,
    url: baseUrl ?? (binding ? "a service binding" : "zone"),
    rewriteHost: rewrittenUrl !== undefined,
    overload: overload
      ? {
          maxDelay: formatDuration(overload.maxDelayMs),
          maxInFlight: overload.maxInFlight,
          shadow: overload.shadow,
        }
      : null,
  };
}
