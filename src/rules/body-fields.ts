import { WeirError } from "../error.ts";
import { Fields, pairsOf } from "./fields.ts";
import { jsonFields } from "./json-fields.ts";
import { multipartFields } from "./multipart-fields.ts";
import { perRequest, type RequestFacts } from "./request.ts";

/*
 * A visitor who can make Weir read one value and the origin another gets a fresh key with every request. So a body
 * is read in every way that an origin might read it, and refused where Weir cannot follow.
 */

const JSON_TYPE = /^application\/(?:[\w.-]+\+)?json\s*(?:;|$)/i;
const MULTIPART_TYPE = /^multipart\//i;
const PART_TYPE = /^content-type:.*/gim;
/** Matches any charset except those in which ASCII is written as ASCII. */
const FOREIGN_CHARSET = /charset\s*=(?!\s*"?(?:utf-?8|us-ascii|iso-8859-1|windows-1252)"?\s*(?:;|$))/i;

/** Matches the types under which some framework looks for fields. A type that is missing or malformed is one of them. */
const TYPE_WITH_FIELDS = /json|urlencoded|multipart|form-data|^text\/plain|^(?![\w.+-]+\/\w)/i;
/** This much of a body of any other type shows whether the type is false. */
const START_BYTES = 64;
/** Matches an object as the most lenient reader takes it, or space that may lead to one, after any mark of UTF-16. */
const JSON_START = /^(?:\ufffd{2})?(?:\s*\{\s*\w*\s*(?:["'/:]|$)|\s+$)/;
const FORM_START = /^[\w%.+[\]&-]+=\P{Cc}*\s*$/u;

const NO_FIELDS = () => [];
const unreadable = (expected: string) => new WeirError(400, `body: expected ${expected}`);

/** Gives a function that finds every value that an origin might read from the body under a name. */
export const bodyFieldsOf = perRequest(async ({ facts, settings }): Promise<(name: string) => string[]> => {
  if (!facts.hasBody) return NO_FIELDS;
  const contentType = readContentType(facts);
  if (!TYPE_WITH_FIELDS.test(contentType) && !(await startsLikeFields(facts))) return NO_FIELDS;
  const body = await facts.readBody(settings.maxBodyBytes);
  if (body.length === 0) return NO_FIELDS;
  const text = new TextDecoder().decode(body);

  // Many origins read JSON whatever the content type says.
  const inJson = /^\s*\{/.test(text) ? jsonFields(text) : NO_FIELDS;
  // A lenient origin still reads JSON that has something after it, so broken JSON cannot pass for having no fields.
  if (!inJson) throw unreadable("well-formed JSON");
  const form = new Fields(readForm(text, contentType));
  return (name) =>
    [...inJson(name), ...form.valuesOf(name)].flatMap((value) => {
      if (value === null) return [];
      if (typeof value === "object") throw new WeirError(400, `body:${name}: expected text or a number`);
      return String(value);
    });
});

/** An upload is left alone. But many origins never look at the type, so a login must not pass for an upload. */
async function startsLikeFields(request: RequestFacts): Promise<boolean> {
  const start = new TextDecoder().decode(await request.readBody(START_BYTES, "start"));
  // Without its NUL bytes, ASCII that is written in UTF-16 or UTF-32 is plain ASCII.
  return JSON_START.test(start.replaceAll("\0", "")) || FORM_START.test(start);
}

function readContentType({ headers }: RequestFacts): string {
  const contentType = headers.get("Content-Type") ?? "";
  if (!/^(?:identity)?$/i.test(headers.get("Content-Encoding") ?? ""))
    throw unreadable("no Content-Encoding");
  // A header that `Connection` names does not reach the origin, which would then read the body another way.
  if (contentType.includes(",") || /content-type/i.test(headers.get("Connection") ?? ""))
    throw unreadable("one Content-Type");
  if (FOREIGN_CHARSET.test(contentType)) throw unreadable("text in UTF-8");
  return contentType;
}

function readForm(text: string, contentType: string): [string, unknown][] {
  if (MULTIPART_TYPE.test(contentType)) {
    if (text.match(PART_TYPE)?.some((type) => FOREIGN_CHARSET.test(type))) throw unreadable("text in UTF-8");
    const fields = multipartFields(text, contentType);
    if (fields) return fields;
    throw unreadable(
      "well-formed multipart/form-data, with one boundary of at most 70 characters and plain fields",
    );
  }
  // Some JSON readers detect UTF-16 by its NUL bytes, and would find fields that Weir does not.
  if (text.includes("\0")) throw unreadable("text in UTF-8");
  // Some origins read a form when the content type is missing or strange.
  return JSON_TYPE.test(contentType) ? [] : pairsOf(new URLSearchParams(text));
}
