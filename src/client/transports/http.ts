import { MAX_WAIT_MS } from "../../bounds.ts";
import { duration } from "../../config/duration.ts";
import { parse } from "../../config/parse.ts";
import { WeirError } from "../../error.ts";
import { TIMEOUT_HEADER } from "../../http/caller-timeout.ts";
import { operationPath } from "../../paths.ts";
import type { Connection, Send } from "./send.ts";

export interface HttpTransport {
  /** Where the Weir Worker is, such as `https://weir.example.com`. */
  url: string | URL;
  /** Its `API_TOKEN`, `READ_TOKEN` or `ADMIN_TOKEN`. It is required, but typed so that `process.env.X` can be passed. */
  token: string | undefined;
  /** The deadline for each call, `"10s"` by default. Waiting for permits is not part of a call. */
  timeout?: string;
}

const deadline = duration(1, MAX_WAIT_MS);

export function connectHttp({ url, token, timeout = "10s", ...unknown }: HttpTransport): Connection {
  const [name] = Object.keys(unknown);
  if (name)
    throw new WeirError(500, `transport.${name}: unknown field; the fields here are url, token, timeout`);
  const base = readBase(url);
  const bearer = `Bearer ${readToken(token)}`;
  const timeoutMs = parse(deadline, timeout, "timeout");
  const headers = {
    Authorization: bearer,
    "Content-Type": "application/json",
    [TIMEOUT_HEADER]: `${timeoutMs}`,
  };

  const send: Send = async (method, request) => {
    const body = toJson(request);
    const signal = AbortSignal.timeout(timeoutMs);
    // Following a redirect would hand the token to whoever it names.
    const init = { method: "POST", headers, body, signal, redirect: "manual" } as const;
    const { status, text } = await fetch(base + operationPath(method), init)
      .then(async (response) => ({ status: response.status, text: await response.text() }))
      .catch((cause) => {
        const what = signal.aborted ? `did not answer within ${timeoutMs} ms` : "could not be reached";
        throw new WeirError(503, `${base} ${what}; the call may or may not have taken effect`, { cause });
      });
    return readAnswer(base, status, text) as never;
  };
  return () => send;
}

/** Reads the URL. The error does not quote the value, as a token may have been put in its place. */
function readBase(input: string | URL): string {
  const url = URL.canParse(String(input)) && new URL(input);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new WeirError(
      500,
      'url: expected an http or https URL with no password, such as "https://weir.example.com"',
    );
  }
  return url.origin + url.pathname.replace(/\/_weir(\/.*)?$|\/$/, "");
}

/** `fetch` would refuse a bad token too, but with an error that quotes it. */
function readToken(input: string | undefined): string {
  const token = typeof input === "string" ? input.trim().replace(/^bearer\s+/i, "") : "";
  if (!/^[ -~]+$/.test(token)) {
    throw new WeirError(500, "token: expected the API_TOKEN or ADMIN_TOKEN secret, as one line of ASCII");
  }
  return token;
}

function toJson(request: object): string {
  try {
    return JSON.stringify(request);
  } catch (cause) {
    throw new WeirError(400, `body: ${(cause as Error).message}`, { cause });
  }
}

function readAnswer(base: string, status: number, text: string): object {
  const body = parseObject(text);
  if (body && status === 200) return body;
  if (body?.status === status && typeof body.detail === "string") throw new WeirError(status, body.detail);
  const what = status >= 300 && status < 400 ? "a redirect, which is never followed" : "not Weir's answer";
  throw new WeirError(502, `${base} answered with status ${status}: ${what}`, { cause: { status } });
}

function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    return text.startsWith("{") ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}
