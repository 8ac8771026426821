const DISPOSITION = /^content-disposition:(.*)/gim;
/** Matches one field name, quoted or not, and perhaps a file name. Origins disagree about anything fancier. */
const PLAIN_DISPOSITION =
  /^\s*form-data;\s*name=(?:"([^"\\]*)"|([\w.[\]-]+))((?:;\s*filename\*?=(?:"[^"]*"|[^\s";]*))*);?$/i;
/** Part headers that make some origins read another name or value than the one that stands there. */
const ENCODED_PART =
  /^content-(?:transfer-encoding:\s*(?:base64|quoted-printable)|disposition:.*\r?\n[ \t])/im;

/** The search for a boundary can take the body's length times its own, which RFC 2046 keeps to 70 characters. */
const SHORT_BOUNDARY = /boundary=(?:"[^"\\]{1,70}"|[^";]{1,70})\s*(?:;|$)/i;

/** The fields of a multipart body. Throws unless every origin would find the same ones in it. */
export async function multipartFields(text: string, contentType: string): Promise<FormData> {
  if (contentType.match(/boundary[\s*\d]*=/gi)?.length !== 1) throw new Error("not one boundary");
  if (!SHORT_BOUNDARY.test(contentType)) throw new Error("a long boundary");
  if (ENCODED_PART.test(text)) throw new Error("an encoded part");

  let dispositions = 0;
  // The runtime reads only names in quotes, and .NET writes them without.
  const quoted = text.replace(DISPOSITION, (_line, disposition) => {
    const [isPlain, quotedName, bareName, file] = PLAIN_DISPOSITION.exec(disposition) ?? [];
    if (!isPlain) throw new Error("an unusual Content-Disposition");
    dispositions++;
    return `Content-Disposition: form-data; name="${quotedName ?? bareName}"${file && '; filename="file"'}`;
  });
  const fields = await new Response(quoted, { headers: { "Content-Type": contentType } }).formData();
  if ([...fields].length !== dispositions) throw new Error("a part outside the boundaries");
  return fields;
}
