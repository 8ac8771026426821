import { hmac } from "@noble/hashes/hmac";
import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import { PASS_COOKIE } from "../rules/pass-cookie.ts";

/** What a visitor's cookie says of them. It is written as `RANK.SINCE.ISSUED.SIGNATURE`. */
export interface Pass {
  rank: "regular" | "waiting";
  /** Since when the visitor has had this rank. */
  sinceMs: number;
  issuedAtMs: number;
}

/** A pass as a request shows it. Anybody may have written it, until `Passes.verify` says otherwise. */
export interface ShownPass extends Pass {
  signature: string;
}

/** How long a pass is good for after it was issued. */
export const PASS_LIFE_MS = { regular: 30 * 60_000, waiting: 2 * 60_000 };

/** The isolate that issued a pass may have a clock that is this far ahead. */
const MAX_SKEW_MS = 10_000;
/** The signature is the first half of an HMAC-SHA-256. */
const SIGNATURE_BYTES = 16;

const WELL_FORMED = new RegExp(
  String.raw`(?:^|;|, )\s*${PASS_COOKIE}=(regular|waiting)\.(\d{1,15})\.(\d{1,15})\.([\da-f]{${2 * SIGNATURE_BYTES}})(?![^;,\s])`,
);

/** Reads a pass, and verifies nothing. Only the first is read, so that a request costs at most one signature. */
export function passIn(cookieHeader: string | null): ShownPass | undefined {
  const [, rank, since, issuedAt, signature] = (cookieHeader && WELL_FORMED.exec(cookieHeader)) || [];
  if (!signature) return undefined;
  return { rank: rank as Pass["rank"], sinceMs: Number(since), issuedAtMs: Number(issuedAt), signature };
}

const textOf = ({ rank, sinceMs, issuedAtMs }: Pass) =>
  `${rank}.${Math.floor(sinceMs)}.${Math.floor(issuedAtMs)}`;

/** Issues and verifies passes. Web Crypto would make each request wait for a promise, so this does without it. */
export class Passes {
  readonly #keyed: ReturnType<typeof hmac.create>;

  constructor(secret: string) {
    this.#keyed = hmac.create(sha256, secret);
  }

  /** Whether this pass was issued to this group of addresses, and is still good. */
  verify(pass: ShownPass, group: string, nowMs: number): boolean {
    const ageMs = nowMs - pass.issuedAtMs;
    if (ageMs < -MAX_SKEW_MS || ageMs >= PASS_LIFE_MS[pass.rank]) return false;
    const wanted = this.#sign(textOf(pass), group);
    // Every character is compared, so that the time taken does not show how much of a guess was right.
    let difference = 0;
    for (let at = 0; at < wanted.length; at++)
      difference |= wanted.charCodeAt(at) ^ pass.signature.charCodeAt(at);
    return difference === 0;
  }

  /** The value of the Set-Cookie header that gives a visitor a pass. */
  cookieFor(
    { rank, sinceMs }: Omit<Pass, "issuedAtMs">,
    group: string,
    nowMs: number,
    isHttps: boolean,
  ): string {
    const text = textOf({ rank, sinceMs, issuedAtMs: nowMs });
    const attributes = `Max-Age=${PASS_LIFE_MS[rank] / 1000}; Path=/; HttpOnly; SameSite=Lax`;
    return `${PASS_COOKIE}=${text}.${this.#sign(text, group)}; ${attributes}${isHttps ? "; Secure" : ""}`;
  }

  #sign(text: string, group: string): string {
    return bytesToHex(this.#keyed.clone().update(`${text} ${group}`).digest().subarray(0, SIGNATURE_BYTES));
  }
}
