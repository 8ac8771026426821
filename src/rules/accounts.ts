const decoder = new TextDecoder();

/** Python and Go strip these control characters along with white space. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is being stripped.
const PADDING = /^[\s\x1c-\x1f\x85]+|(?<![\s\x1c-\x1f\x85])[\s\x1c-\x1f\x85]+$/g;
/** NFKC can make text 18 times as long, so the length is bounded. No real account's name is longer than this. */
const MAX_NAME_LENGTH = 4096;

/** Returns one spelling for all the names that some origin takes for the same account. */
export function foldAccount(typed: string): string {
  const name = typed.replace(PADDING, "");
  if (name.length > MAX_NAME_LENGTH) return name.toLowerCase();
  // Django applies NFKC, so that "ａlice" is alice. Go lowers "İ" to a plain "i".
  return name.normalize("NFKC").replaceAll("İ", "i").toLowerCase().trim();
}

/** The account in HTTP Basic credentials, or "" if they name none or are not base64. */
export function basicUserOf(credentials: string): string {
  try {
    const text = decoder.decode(Uint8Array.from(atob(credentials), (byte) => byte.charCodeAt(0)));
    return foldAccount(text.split(":", 1)[0] as string);
  } catch {
    return "";
  }
}
