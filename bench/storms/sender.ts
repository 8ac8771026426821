import { once } from "node:events";
import { Agent, type IncomingMessage, request } from "node:http";
import { finished } from "node:stream/promises";
import type { StageAnswer, StageRequest } from "../../sim/stage/stage.ts";

const NO_ANSWER = 0;

/** Sends the cast's requests over HTTP, as a browser behind Cloudflare would. */
export class Sender {
  /** How many requests met each error, or each status that is neither a page nor a refusal. */
  readonly failures = new Map<string, number>();
  slowestFileMs = 0;
  /** workerd closes a connection after five idle seconds, which would race with its reuse. This closes it sooner. */
  readonly #agent = new Agent({ keepAlive: true, timeout: 2000 });
  readonly #pickUrl: () => string;
  readonly #siteCookie: string | undefined;
  #isClosed = false;

  /** `siteCookie` goes with every request, beside the client's own. */
  constructor(pickUrl: () => string, siteCookie?: string) {
    this.#pickUrl = pickUrl;
    this.#siteCookie = siteCookie;
  }

  readonly send = async (stageRequest: StageRequest): Promise<StageAnswer> => {
    if (this.#isClosed) return { status: NO_ANSWER };
    try {
      const sentAtMs = Date.now();
      const answer = await this.#exchange(stageRequest);
      if (!stageRequest.isPage) this.slowestFileMs = Math.max(this.slowestFileMs, Date.now() - sentAtMs);
      if (![200, 429, 503].includes(answer.status)) this.#countFailure(`status ${answer.status}`);
      return answer;
    } catch (error) {
      if (!this.#isClosed) this.#countFailure((error as NodeJS.ErrnoException).code ?? `${error}`);
      return { status: NO_ANSWER };
    }
  };

  close(): void {
    this.#isClosed = true;
    this.#agent.destroy();
  }

  async #exchange({ path, address, cookie, isPage, method }: StageRequest): Promise<StageAnswer> {
    const cookies = [this.#siteCookie, cookie].filter(Boolean).join("; ");
    const headers = {
      "CF-Connecting-IP": address,
      Accept: isPage ? "text/html,*/*;q=0.8" : "*/*",
      ...(cookies && { Cookie: cookies }),
    };
    const outgoing = request(this.#pickUrl() + path, { agent: this.#agent, method, headers }).end();
    const [response] = (await once(outgoing, "response")) as [IncomingMessage];
    await finished(response.resume());
    return {
      status: response.statusCode ?? NO_ANSWER,
      // A client keeps one cookie. It is the contender's pass, and not one of an application's own.
      setCookie: response.headers["set-cookie"]?.find((line) => /^(weir-)?pass=/.test(line)),
      retryAfterSeconds: Number(response.headers["retry-after"]) || undefined,
    };
  }

  #countFailure(failure: string): void {
    this.failures.set(failure, (this.failures.get(failure) ?? 0) + 1);
  }
}
