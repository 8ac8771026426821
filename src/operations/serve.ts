import type * as v from "valibot";
import { parse } from "../config/parse.ts";
import type { AdminOperations, AnswerOf } from "./interfaces.ts";
import { type Method, REQUESTS, type Requests } from "./table.ts";

/** The functions that carry out some operations. A handler gets its request already validated and parsed. */
export type Handlers<Methods extends Method> = {
  [M in Methods]: (request: v.InferOutput<Requests[M]>, signal?: AbortSignal) => Promise<AnswerOf<M>>;
};

/** Turns handlers into operations, by putting each one's schema in front of it. */
export const serve = <Methods extends Method>(handlers: Handlers<Methods>) => serveFrom(REQUESTS, handlers);

/** As `serve`, for a bundle that should hold only part of the table. */
export function serveFrom<Methods extends Method>(
  requests: Pick<Requests, NoInfer<Methods>>,
  handlers: Handlers<Methods>,
): Pick<AdminOperations, Methods> {
  const operations = Object.entries(handlers as Handlers<Method>).map(([method, handle]) => {
    const schema = (requests as Requests)[method as Method];
    return [
      method,
      async (request: unknown = {}, signal?: AbortSignal) => handle(parse(schema, request) as never, signal),
    ];
  });
  return Object.fromEntries(operations);
}
