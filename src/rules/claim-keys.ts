import { NAMED_KINDS, PLAIN_KINDS } from "./key-sources.ts";

/** This is the length of a hash, so no claim makes a longer key than another source does. */
const MAX_PLAIN_BYTES = 64;
/** Matches what an admin could not type as a key: control characters, half a surrogate pair, or space at an end. */
const ILL_FORMED = /[\p{Cc}\p{Cs}]|^\s|\s$/u;
const LIKE_A_HASH = /^[0-9a-f]{64}$/;
const LIKE_A_NEXT_PART = new RegExp(`\\|(global(\\||$)|(${[...PLAIN_KINDS, ...NAMED_KINDS].join("|")}):)`);

const encoder = new TextEncoder();

/**
 * Whether a claim's value stands in a key as it is, so that an admin can name the key. Some issuers let users choose
 * such a value, so one that could spell somebody else's key is hashed.
 */
export function canStandInKey(value: string): boolean {
  return (
    encoder.encode(value).length <= MAX_PLAIN_BYTES &&
    ![ILL_FORMED, LIKE_A_HASH, LIKE_A_NEXT_PART].some((pattern) => pattern.test(value))
  );
}
