import { dropHopByHop } from "./origin-headers.ts";

/*
 * An origin may send interim answers, such as 103 Early Hints, before its final one. When workerd itself holds the
 * connection, it takes the first of them for the response, and gives all that follows on the wire as its body.
 * So the final answer has to be read from those bytes, as HTTP/1.1 (RFC 9112).
 */

/** This is the runtime's own limit on a response's headers. */
const MAX_HEAD_BYTES = 128 * 1024;
const BODILESS_STATUSES = [204, 205, 304];
const LINE_FEED = 0x0a;

const decoder = new TextDecoder();

const isInterim = ({ status }: { status: number }) => status < 200 && status !== 101;

/** The first answer from this one on that is final. Its body is as the origin encoded it. Throws if there is none. */
export async function finalAnswerFrom(first: Response): Promise<Response> {
  if (!isInterim(first)) return first;
  if (!first.body) throw new Error("the runtime gives nothing after an interim answer to a HEAD");
  const wire = new Wire(first.body);
  let head = await readHead(wire);
  while (isInterim(head)) head = await readHead(wire);

  const isChunked = /chunked\s*$/i.test(head.headers.get("Transfer-Encoding") ?? "");
  dropHopByHop(head.headers);
  const init = { ...head, encodeBody: "manual" } as const;
  if (BODILESS_STATUSES.includes(head.status)) {
    await wire.close();
    return new Response(null, init);
  }
  const length = isChunked ? Infinity : Number(head.headers.get("Content-Length") ?? Infinity);
  const parts = isChunked ? readChunks(wire) : wire.readBytes(length);
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await parts.next();
      if (!done) return controller.enqueue(value);
      controller.close();
      await wire.close();
    },
    cancel: () => wire.close(),
  });
  return new Response(length === Infinity ? body : body.pipeThrough(new FixedLengthStream(length)), init);
}

async function readHead(wire: Wire) {
  const [, status, statusText] = /^HTTP\/1\.[01] (\d{3}) ?(.*)$/.exec(await wire.readLine()) ?? [];
  if (!status) throw new Error("what followed an interim answer was not HTTP");
  const headers = new Headers();
  let bytes = 0;
  for (let line = await wire.readLine(); line; line = await wire.readLine()) {
    bytes += line.length;
    if (bytes > MAX_HEAD_BYTES) throw new Error("the headers after an interim answer were too long");
    const [name = "", ...value] = line.split(":");
    headers.append(name, value.join(":").trim());
  }
  return { status: Number(status), statusText, headers };
}

async function* readChunks(wire: Wire): AsyncGenerator<Uint8Array> {
  for (;;) {
    const bytes = Number.parseInt(await wire.readLine(), 16);
    if (bytes === 0) return;
    if (!(bytes > 0)) throw new Error("a chunk had no size");
    yield* wire.readBytes(bytes);
    await wire.readLine();
  }
}

/** The origin's connection, to be read by the line or by the byte. */
class Wire {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  #unread: Uint8Array = new Uint8Array();

  constructor(stream: ReadableStream<Uint8Array>) {
    this.#reader = stream.getReader();
  }

  async readLine(): Promise<string> {
    const line: number[] = [];
    while (line.at(-1) !== LINE_FEED) {
      if (line.length > MAX_HEAD_BYTES || !(await this.#fill())) throw new Error("a line had no end");
      for (const byte of this.#take(this.#unread.indexOf(LINE_FEED) + 1 || Infinity)) line.push(byte);
    }
    return decoder.decode(Uint8Array.from(line)).trimEnd();
  }

  /** Yields `count` bytes or, given `Infinity`, all that come until the origin hangs up. */
  async *readBytes(count: number): AsyncGenerator<Uint8Array> {
    let left = count;
    while (left > 0 && (await this.#fill())) {
      const part = this.#take(left);
      left -= part.length;
      yield part;
    }
    if (left > 0 && left !== Infinity) throw new Error("the body broke off");
  }

  close(): Promise<void> {
    return this.#reader.cancel();
  }

  /** Whether there is anything more to take. */
  async #fill(): Promise<boolean> {
    if (this.#unread.length === 0) this.#unread = (await this.#reader.read()).value ?? this.#unread;
    return this.#unread.length > 0;
  }

  /** Returns a copy of the next bytes, because whoever reads a stream may take over the buffer. */
  #take(maxBytes: number): Uint8Array {
    const part = this.#unread.slice(0, maxBytes);
    this.#unread = this.#unread.subarray(part.length);
    return part;
  }
}
