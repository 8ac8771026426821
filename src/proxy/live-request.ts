import { readBody } from "../http/body.ts";
import type { Network, RequestFacts } from "../rules/visit.ts";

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
    // Only zones with Bot Management have `botManagement`.
    const isVerifiedBot = Boolean(cf?.botManagement?.verifiedBot || cf?.verifiedBotCategory);
    return { country: cf?.country, asn: cf?.asn, isVerifiedBot };
  }

  get hasBody(): boolean {
    return this.request.body !== null && this.headers.get("Content-Length") !== "0";
  }

  /**
   * Reads a copy of the body, because under a rule in shadow mode a body that is too large must still reach the origin
   * whole.
   */
  async readBody(maxBytes: number): Promise<Uint8Array> {
    const copy = this.request.clone() as Request;
    try {
      this.body = await readBody(copy, maxBytes);
      return this.body;
    } catch (error) {
      // Left open, the copy would hold the whole upload in memory.
      copy.body?.cancel().catch(() => {});
      throw error;
    }
  }
}
