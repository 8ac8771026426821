import { readBody } from "../http/body.ts";
import type { Network, RequestFacts } from "../rules/request.ts";

/** The facts of a request that has really arrived. Reading its body leaves it fit to be forwarded. */
export class LiveRequest implements RequestFacts {
  readonly request: Request;
  readonly method: string;
  readonly url: string;
  readonly headers: Headers;
  /** The whole body, once a rule has read it. */
  body: Uint8Array | undefined;

  constructor(request: Request) {
    this.request = request;
    this.method = request.method;
    this.url = request.url;
    this.headers = request.headers;
  }

  get network(): Network {
    const cf = this.request.cf as Partial<IncomingRequestCfProperties> | undefined;
    const botCategory = cf?.verifiedBotCategory as string | undefined;
    // Only zones with Bot Management have `botManagement`.
    const isVerifiedBot = Boolean(cf?.botManagement?.verifiedBot || botCategory);
    return { country: cf?.country, asn: cf?.asn, isVerifiedBot, botCategory };
  }

  get hasBody(): boolean {
    return this.request.body !== null && this.headers.get("Content-Length") !== "0";
  }

  /** Reads a copy of the body, because one that is not read to its end may still have to reach the origin whole. */
  async readBody(maxBytes: number, part?: "start"): Promise<Uint8Array> {
    const copy = this.request.clone() as Request;
    try {
      const bytes = await readBody(copy, maxBytes, part);
      if (!part) this.body = bytes;
      return bytes;
    } finally {
      // Left open, the copy would hold the whole upload in memory.
      copy.body?.cancel().catch(() => {});
    }
  }
}
