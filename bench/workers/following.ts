import { aroundEachCall } from "./calls.ts";

/** This is far longer than any contender puts a call off. */
const PATIENCE_MS = 10_000;

/**
 * The Worker, for a load in which each request leads to one call, which may come after its answer. `/deferred` waits
 * until every such call has been answered. It gives the time that they took beyond the last request's answer, less the
 * idle time before the first of them left:
 *
 *     requests   ██████
 *     calls                     ████████████
 *                      └ idle ─┘└ deferred ┘
 */
export function followingWorker(worker: Required<Pick<ExportedHandler, "fetch">>): ExportedHandler {
  const newLoad = () => ({ untold: 0, lastResponseAtMs: 0, firstCallAtMs: Infinity, lastReplyAtMs: 0 });
  let load = newLoad();
  aroundEachCall(async (call) => {
    load.firstCallAtMs = Math.min(load.firstCallAtMs, performance.now());
    const reply = await call();
    load.untold--;
    load.lastReplyAtMs = performance.now();
    return reply;
  });

  async function answerDeferred(): Promise<Response> {
    const untilMs = Date.now() + PATIENCE_MS;
    while (load.untold > 0 && Date.now() < untilMs) await scheduler.wait(100);
    const { untold, lastResponseAtMs, firstCallAtMs, lastReplyAtMs } = load;
    load = newLoad();
    return Response.json({
      untold,
      ms: Math.max(0, lastReplyAtMs - Math.max(firstCallAtMs, lastResponseAtMs)),
    });
  }

  return {
    async fetch(request, env, ctx) {
      if (request.url.endsWith("/deferred")) return answerDeferred();
      if (request.url.endsWith("/counts")) return worker.fetch(request, env, ctx);
      load.untold++;
      const response = await worker.fetch(request, env, ctx);
      load.lastResponseAtMs = performance.now();
      return response;
    },
  };
}
