import { answers } from "./far.ts";

/** What has passed in the isolate: answers from objects, and time. */
interface Passed {
  answers: number;
  ms: number;
}

const NOTHING: Passed = { answers: 0, ms: 0 };
const since = (start: Passed): Passed => ({
  answers: answers - start.answers,
  ms: performance.now() - start.ms,
});

/**
 * The Worker, saying in `Waited` whether each request waited for an object, and in `Held-Ms` how long it had the request
 * apart from the origin's time. Each request needs an `X-Request-Id` of its own.
 *
 * A request that waits for nothing runs from its arrival to its call to the origin, and from the origin's answer to its
 * own, before the isolate handles any other event. So it has waited if an object's answer arrived in either stretch. That
 * holds however slow the machine is, and whichever request made the call.
 */
export function timed(worker: Required<Pick<ExportedHandler, "fetch">>): ExportedHandler {
  const atOrigin = new Map<string | null, Passed>();
  const fetchOrigin = fetch;
  globalThis.fetch = async (input, init) => {
    const start = since(NOTHING);
    const answer = await fetchOrigin(input, init);
    atOrigin.set(new Request(input, init).headers.get("X-Request-Id"), since(start));
    return answer;
  };
  return {
    async fetch(request, env, ctx) {
      const start = since(NOTHING);
      const response = await worker.fetch(request, env, ctx);
      const inAll = since(start);
      const excused = atOrigin.get(request.headers.get("X-Request-Id")) ?? NOTHING;
      response.headers.set("Waited", `${inAll.answers > excused.answers}`);
      response.headers.set("Held-Ms", `${inAll.ms - excused.ms}`);
      return response;
    },
  };
}
