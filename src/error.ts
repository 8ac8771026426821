/** A failure as plain data, which is how it crosses RPC: the runtime drops an error's own fields. */
export interface Failure {
  error: { status: number; detail: string };
}

/**
 * An operation that could not be carried out. A refusal is a decision and not an error, except from a handle's
 * `acquire` and `throttle`. `status` is the HTTP status that the JSON API gives for the same cause.
 *
 * @example
 * ```ts
 * let allowed = true;
 * try {
 *   ({ allowed } = await weir.check({ policy: "api", key: user.id }));
 * } catch (error) {
 *   // Fail open when no answer came, but not on a mistake in the request.
 *   if (!(error instanceof WeirError && error.status === 503)) throw error;
 * }
 * ```
 */
export class WeirError extends Error {
  override readonly name = "WeirError";
  readonly status: number;

  constructor(status: number, detail: string, options?: ErrorOptions) {
    super(detail, options);
    this.status = status;
  }
}

export const bodyTooLarge = (maxBytes: number) =>
  new WeirError(413, `body: expected at most ${maxBytes} bytes`);

/** Turns a `WeirError` into data. Anything else is a bug, and is thrown on. */
export function toFailure(error: unknown): Failure {
  if (!(error instanceof WeirError)) throw error;
  return { error: { status: error.status, detail: error.message } };
}

export function unwrap<Answer extends object>(answer: Answer | Failure): Answer {
  if ("error" in answer) throw new WeirError(answer.error.status, answer.error.detail);
  return answer;
}
