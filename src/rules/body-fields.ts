import { WeirError } from "../error.ts";
import { Fields } from "./fields.ts";
import { jsonFields } from "./json-fields.ts";
import { multipartFields } from "./multipart-fields.ts";
import type { RequestHeaders } from "./request-headers.ts";

/*
 * A client that can make Weir read one value and the origin another gets a fresh key with every request. So a body
 * is read in every way that an origin might read it, and refused where Weir cannot follow.
 */

const JSON_TYPE = /^application\/(?:[\w.-]+\+)?json\s*(?:;|$)/i;
const MULTIPART_TYPE = /^multipart\//i;
const PART_TYPE = /^content-type:.*/gim;
/** Matches any charset except those in which ASCII is written as ASCII. */
const FOREIGN_CHARSET = /charset\s*=(?!\s*"?(?:utf-?8|us-ascii|iso-8859-1|windows-1252)"?\s*(?:;|$))/i;

const unreadable = (expected: string) => new WeirError(400, `body: expected ${expected}`);

/** Gives every value that an origin might read from a body under this name. */
export type BodyFields = (name: string) => string[];

export async function readBodyFields(body: Uint8Array, headers: RequestHeaders): Promise<BodyFields> {
  if (body.length === 0) return () => [];
  const contentType = readContentType(headers);
  const text = new TextDecoder().decode(body);

  // Many origins read JSON whatever the content type says.
  const inJson = /^\s*\{/.test(text) ? readJson(text) : () => [];
  const form = new Fields(await readForm(text, contentType));
  return (name) =>
    [...inJson(name), ...form.valuesOf(name)].flatMap((value) => {
      if (value === null) return [];
      if (typeof value === "object") throw new WeirError(400, `body:${name}: expected text or a number`);
      return String(value);
    });
}

function readContentType(headers: RequestHeaders): string {
  const contentType = headers.get("Content-Type") ?? "";
  if (!/^(?:identity)?$/i.test(headers.get("Content-Encoding") ?? ""))
    throw unreadable("no Content-Encoding");
  // A header that `Connection` names does not reach the origin, which would then read the body another way.
  if (contentType.includes(",") || /content-type/i.test(headers.get("Connection") ?? ""))
    throw unreadable("one Content-Type");
  if (FOREIGN_CHARSET.test(contentType)) throw unreadable("text in UTF-8");
  return contentType;
}

/**
 * Refuses broken JSON instead of finding no fields in it, because a lenient origin still reads JSON that has something
 * after it.
 */
function readJson(text: string): (name: string) => unknown[] {
  try {
    return jsonFields(text);
  } catch {
    throw unreadable("well-formed JSON");
  }
}

async function readForm(text: string, contentType: string): Promise<Iterable<[string, unknown]>> {
  if (MULTIPART_TYPE.test(contentType)) {
    if (text.match(PART_TYPE)?.some((type) => FOREIGN_CHARSET.test(type))) throw unreadable("text in UTF-8");
    return multipartFields(text, contentType).catch(() => {
      throw unreadable("well-formed multipart/form-data, with one boundary and plain fields");
    });
  }
  // Some JSON readers detect UTF-16 by its NUL bytes, and would find fields that Weir does not.
  if (text.includes("\0")) throw unreadable("text in UTF-8");
  // Some origins read a form when the content type is missing or strange.
  return JSON_TYPE.test(contentType) ? [] : new URLSearchParams(text);
}
