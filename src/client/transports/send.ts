import type { AnswerOf } from "../../operations/interfaces.ts";
import type { Method } from "../../operations/table.ts";

/**
 * Performs the operation that code calls `method`. Whatever goes wrong, it throws a `WeirError`. `nextWithinMs` promises
 * another call, so that a session stays open for it.
 */
export type Send = <M extends Method>(
  method: M,
  request: object,
  nextWithinMs?: number,
) => Promise<AnswerOf<M>>;

/** Gives a `Send` for one run of calls, such as a stream's. */
export type Connection = () => Send;
