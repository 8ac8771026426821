import type * as v from "valibot";
import { parse } from "../config/parse.ts";
import type { AdminOperations } from "./interfaces.ts";
import { type Method, OPERATIONS } from "./table.ts";

type Parsed<M extends Method> = v.InferOutput<(typeof OPERATIONS)[M]["request"]>;
type Answer<M extends Method> = v.InferOutput<(typeof OPERATIONS)[M]["answer"]>;

/** The functions that carry out some operations. A handler gets its request already validated and parsed. */
export type Handlers<Methods extends Method> = {
  [M in Methods]: (request: Parsed<M>, signal?: AbortSignal) => Promise<Answer<M>>;
};

/** Turns handlers into operations, by putting each one's schema in front of it. */
export function serve<Methods extends Method>(handlers: Handlers<Methods>): Pick<AdminOperations, Methods> {
  const operations = Object.entries(handlers as Handlers<Method>).map(([method, handle]) => {
    const schema = OPERATIONS[method as Method].request;
    return [
      method,
      async (request: unknown = {}, signal?: AbortSignal) => handle(parse(schema, request) as never, signal),
    ];
  });
  return Object.fromEntries(operations);
}
