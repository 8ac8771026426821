import type { Method } from "../../operations/table.ts";

/** Performs the operation that code calls `method`. Whatever goes wrong, it throws a `WeirError`. */
export type Send = <Answer>(method: Method, request: object) => Promise<Answer>;

/** Gives a `Send` for one run of calls, such as a stream's. */
export type Connection = () => Send;
