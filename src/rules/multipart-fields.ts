/*
 * The runtime's own parser is not used, because it takes seconds over a part that repeats a header, and reads line ends
 * and boundaries in only one of the ways that origins do.
 */

/** The search for a boundary can take the body's length times its own, which RFC 2046 keeps to 70 characters. */
const BOUNDARY = /;\s*boundary=(?:"([^"\\]{1,70})"|([^";]{1,70}?))\s*(?:;|$)/i;
/** Matches what stands between two boundaries: a line end, a few headers that end likewise, a blank line and a value. */
const PART = /^(\r?\n)((?:[\w-]+:[^\r\n]*\1){1,16})\1(.*\n)?$/s;
const DISPOSITION = /^content-disposition:/gim;
/** Matches one field name, quoted or not, and perhaps a file name. Origins disagree about anything fancier. */
const PLAIN_DISPOSITION =
  /\ncontent-disposition: *form-data; *name=(?:"([^"\\\n]*)"|([\w.[\]-]+))((?:; *filename\*?=(?:"[^"\n]*"|[^\s";]*))*);?\r?\n/i;
/** Some origins decode such a part, and so read another value than the one that stands there. */
const ENCODED = /^content-transfer-encoding:\s*(?:base64|quoted-printable)/im;

/** A file is no text, and so cannot be a key. */
const FILE = {};

/** The fields of a multipart body, if every origin would find the same ones in it. */
export function multipartFields(text: string, contentType: string): [string, unknown][] | undefined {
  const [, quoted, boundary = quoted] = BOUNDARY.exec(contentType) ?? [];
  if (!boundary || contentType.match(/boundary[\s*\d]*=/gi)?.length !== 1) return undefined;
  const [_preamble, ...parts] = text.split(`--${boundary}`);
  const hasLastBoundary = parts.pop()?.startsWith("--");
  if (!hasLastBoundary || (text.match(DISPOSITION)?.length ?? 0) !== parts.length) return undefined;
  const fields = parts.map(fieldOf);
  return fields.every((field) => field !== undefined) ? fields : undefined;
}

function fieldOf(part: string): [string, unknown] | undefined {
  const [, lineEnd, headers = "", value = ""] = PART.exec(part) ?? [];
  // An origin that knows only CRLF would take all before such a blank line for headers.
  if (lineEnd === "\n" && value.includes("\r\n\r\n")) return undefined;
  const [, quotedName, name = quotedName, file] = PLAIN_DISPOSITION.exec(`\n${headers}`) ?? [];
  if (name === undefined || ENCODED.test(headers)) return undefined;
  return [name, file ? FILE : value.replace(/\r?\n$/, "")];
}
