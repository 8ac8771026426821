/** The cookie that holds a visitor's pass. It is Weir's own, so neither the rules nor the origin see it. */
export const PASS_COOKIE = "weir-pass";

/**
 * Matches passes at the start of the header with the separator after them, and others with the one before them. A header
 * that was sent twice arrives joined by ", ".
 */
const PASSES = /^(?:\s*weir-pass=.*?(?:;\s*|, |$))+|(?:;|, )\s*weir-pass=.*?(?=;|, |$)/gs;

/** A Cookie header as it would be had Weir given no pass, which is `null` if it held nothing else. */
export function withoutPass(header: string | null): string | null {
  return header?.includes(PASS_COOKIE) ? header.replace(PASSES, "") || null : header;
}
