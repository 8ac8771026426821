import * as v from "valibot";
import { expected } from "./parse.ts";
import { text } from "./values.ts";

/** The runtime answers 501 to any other method, and to these in another letter case, before a Worker runs. */
export const METHODS =
  `GET HEAD POST PUT PATCH DELETE OPTIONS QUERY TRACE PURGE SEARCH REPORT COPY MOVE LOCK UNLOCK MKCOL
  PROPFIND PROPPATCH ACL MERGE CHECKOUT MKACTIVITY NOTIFY SUBSCRIBE UNSUBSCRIBE MSEARCH BAN`.split(/\s+/);

export const method = v.pipe(
  text("a method"),
  v.trim(),
  v.toUpperCase(),
  v.picklist(METHODS, expected('a method such as "POST", or a list of them (for all, leave the field out)')),
);
