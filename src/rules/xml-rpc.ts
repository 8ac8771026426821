import { perRequest } from "./request.ts";

const METHOD_TAG = /<(?:[\w.-]+:)?methodName/g;
const PLAIN_METHOD = /<methodName>\s*([\w.:/-]+)\s*<\/methodName>/g;
const DECLARATION = /^\s*<\?xml[^<>]*\?>/;
const FOREIGN_ENCODING = /encoding(?!\s*=\s*["'](?:utf-8|us-ascii|iso-8859-1)["'])/i;
/**
 * Matches what could hide a tag: entities of the caller's own, the NUL bytes of UTF-16, or a second declaration, which
 * PHP's usual parser cuts out wherever it stands.
 */
const DISGUISE = /<!DOCTYPE|\0|<\?xml/i;

/** The methods that an XML-RPC call may name, or nothing unless every parser would find one of these. */
export const xmlRpcMethodsOf = perRequest(async ({ facts, settings }): Promise<string[] | undefined> => {
  const text = new TextDecoder().decode(await facts.readBody(settings.maxBodyBytes));
  const [declaration = ""] = DECLARATION.exec(text) ?? [];
  const call = text.slice(declaration.length);
  if (!/^\s*</.test(call) || FOREIGN_ENCODING.test(declaration) || DISGUISE.test(call)) return undefined;
  const methods = Array.from(call.matchAll(PLAIN_METHOD), ([, method]) => method as string);
  return methods.length === call.match(METHOD_TAG)?.length ? methods : undefined;
});
