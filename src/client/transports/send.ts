import type { Method } from "../../operations/table.ts";

/**
 * Performs the operation that code calls `method`. Whatever goes wrong, it throws a `WeirError`. `nextWithinMs` promises
 * another call, so that a session stays open for it.
 */
export type Send = <Answer>(method: Method, request: object, nextWithinMs?: number) => Promise<Answer>;

/** Gives a `Send` for one run of calls, such as a stream's. */
export type Connection = () => Send;
