import type { Clock } from "../../clock.ts";
import { type BodyReader, untilBodyEnds } from "../../http/body-end.ts";
import { keepSlots } from "../../limiter/slot-keeper.ts";
import { clockOf, connect } from "../transports/transport.ts";
import { slotsOf } from "../with-slot.ts";
import { type Answer, asJoint } from "./ask.ts";
import type { Question } from "./question.ts";

/** A Worker's `ctx`. */
export interface Lifetime {
  waitUntil(promise: Promise<unknown>): void;
}

/** Only the Workers runtime has this class. */
const { FixedLengthStream } = globalThis as {
  FixedLengthStream?: new (lengthBytes: number) => TransformStream<Uint8Array, Uint8Array>;
};

/** A server begins to read a response at once, so one that is unread for this long, or for `maxHold`, has been dropped. */
const MAX_UNREAD_MS = 3_600_000;

export function hasSlots(answer: Answer): boolean {
  return (
    answer.allowed &&
    ("decisions" in answer ? answer.decisions.some(hasSlots) : Boolean(answer.unit && answer.id))
  );
}

/** The slots of one request. They are renewed from now until they are released, or the client leaves. */
export class HeldSlots {
  /** It may be called again, and never rejects. */
  readonly release: () => Promise<void>;
  readonly #request: Request;
  readonly #clock: Clock;
  readonly #unreadMs: number;
  readonly #leave = () => void this.release();
  #cancelDeadline = () => {};

  constructor({ transport, checks }: Question, answer: Answer, request: Request, lifetime?: Lifetime) {
    // One connection makes all the renewals, so that over a binding they share a session.
    const slots = slotsOf(connect(transport)(), checks, asJoint(answer).decisions);
    this.#request = request;
    this.#clock = clockOf(transport);
    this.#unreadMs = Math.min(...slots.map(({ holdMs }) => holdMs), MAX_UNREAD_MS);
    // A Worker whose client has left lives on only for work that it has declared by then.
    let finish = () => {};
    lifetime?.waitUntil(new Promise<void>((resolve) => (finish = resolve)));
    const release = keepSlots(slots, this.#clock);
    this.release = () => {
      request.signal.removeEventListener("abort", this.#leave);
      this.#cancelDeadline();
      return release().then(finish);
    };
    if (request.signal.aborted) this.#leave();
    else request.signal.addEventListener("abort", this.#leave);
  }

  /** The handler's response, releasing the slots when its body ends. A WebSocket's response has no body. */
  async around(handler: () => Response | Promise<Response>): Promise<Response> {
    try {
      const response = await handler();
      if (response.body && this.#request.method !== "HEAD") return this.#untilEnd(response, response.body);
      await this.release();
      return response;
    } catch (error) {
      await this.release();
      throw error;
    }
  }

  #untilEnd(response: Response, source: ReadableStream<Uint8Array>): Response {
    const { signal } = this.#request;
    const lengthBytes = bindingLengthOf(response);
    const body = untilBodyEnds(this.#readerOf(source), {
      onEnd: this.release,
      lengthBytes,
      disconnected: signal,
    });
    // From here the body sees to a disconnect, and stops its source before it lets another request begin.
    signal.removeEventListener("abort", this.#leave);
    const isFixed = FixedLengthStream && lengthBytes !== undefined;
    return new Response(isFixed ? body.pipeThrough(new FixedLengthStream(lengthBytes)) : body, response);
  }

  /** Other middleware may drop the response unread, and its slots would then be renewed for ever. */
  #readerOf(source: ReadableStream<Uint8Array>): BodyReader {
    const reader = source.getReader();
    this.#cancelDeadline = this.#clock.after(this.#unreadMs, this.release);
    return {
      read: () => {
        this.#cancelDeadline();
        return reader.read();
      },
      cancel: (reason) => reader.cancel(reason),
    };
  }
}

/** The length that the body is sure to have as it is read here. */
function bindingLengthOf({ headers, url }: Response): number | undefined {
  const length = headers.get("Content-Length") ?? "";
  // A fetched body is decompressed as it is read, and its header still counts the compressed bytes.
  if (!/^\d+$/.test(length) || headers.has("Content-Encoding")) return undefined;
  // Workers ignore the header, so it is often left over from a body that has since been changed. Only a response that
  // comes straight from `fetch` has a URL.
  return FixedLengthStream && !url ? undefined : Number(length);
}
