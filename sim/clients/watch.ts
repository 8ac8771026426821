import { createClient } from "../../src/client/client.ts";
import type { Context } from "../../src/limiter/backend.ts";
import { embeddedLimiter } from "../../src/limiter/embedded.ts";
import type { Decision } from "../../src/operations/answers.ts";
import type { Part, Request } from "../history.ts";
import type { Isolate, World } from "../world/world.ts";

/** Whether a client stays to the end, or else after how long it leaves. */
export type Patience = number | undefined;

/** Writes the history of one request. */
export class Watch {
  readonly request: Request;
  /** The isolate as this request sees it. Every sleep on its clock is time for which the request is held. */
  readonly context: Context;
  readonly signal: AbortSignal | undefined;
  readonly #world: World;
  readonly #isolate: Isolate;

  constructor(world: World, isolate: Isolate, kind: string, parts: Part[], patienceMs?: Patience) {
    const request: Request = { kind, isolate: isolate.index, parts, startMs: world.time.now(), heldMs: 0 };
    world.history.requests.push(request);
    const after = (durationMs: number, wake: () => void) =>
      isolate.host.after(durationMs, () => {
        request.heldMs += durationMs;
        wake();
      });
    this.request = request;
    this.context = { backend: isolate.backend, host: Object.assign(Object.create(isolate.host), { after }) };
    this.#world = world;
    this.#isolate = isolate;
    if (patienceMs === undefined) return;
    const leaving = new AbortController();
    isolate.host.after(patienceMs, () => leaving.abort(LEFT));
    this.signal = leaving.signal;
  }

  /** The operations, as the JSON API and RPC serve them. */
  get limiter() {
    // Only a request that may wait needs a limiter on its own clock, and floods run faster without.
    const mayWait = this.request.parts.some(({ maxWaitMs }) => maxWaitMs > 0);
    return mayWait ? embeddedLimiter(this.context, this.#isolate.config.policies) : this.#isolate.limiter;
  }

  /** The client library, which does its own waiting. */
  get client() {
    return createClient(Object.assign({}, this.limiter, { clock: this.context.host }));
  }

  /** Records how the request ends, given a decision for each part that was asked. Returns whether it goes ahead. */
  async follow(deciding: Promise<(Decision | undefined)[]>): Promise<boolean> {
    const { request } = this;
    try {
      const decisions = await deciding;
      for (const [index, part] of request.parts.entries()) part.decision = decisions[index];
      request.outcome = decisions.every((decision) => decision?.allowed) ? "forwarded" : "refused";
    } catch (error) {
      if (error !== LEFT) throw error;
      request.outcome = "left";
    }
    request.endMs = request.closedMs = this.#world.time.now();
    return request.outcome === "forwarded";
  }

  /** Records the calls that follow the origin's answer. */
  async close(closing: () => Promise<unknown>): Promise<void> {
    this.request.closedMs = undefined;
    await closing();
    this.request.closedMs = this.#world.time.now();
  }
}

const LEFT = "the client left";
