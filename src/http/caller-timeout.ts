/** The client says in this header how long it waits for an answer. A Worker does not notice every caller that hangs up. */
export const TIMEOUT_HEADER = "Weir-Timeout-Ms";

/** Aborts once the caller has stopped waiting. Its own time began earlier, so it never aborts too soon. */
export function callerSignalOf({ headers, signal }: Request): AbortSignal {
  const timeoutMs = headers.get(TIMEOUT_HEADER) ?? "";
  return /^[1-9]\d{0,6}$/.test(timeoutMs)
    ? AbortSignal.any([signal, AbortSignal.timeout(Number(timeoutMs))])
    : signal;
}
