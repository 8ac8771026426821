import { Agent, request } from "node:http";

const HANG_MS = 15_000;
/** workerd closes a connection after five idle seconds, which would race with its reuse. This closes it sooner. */
const agent = new Agent({ keepAlive: true, timeout: 2000 });

/** A status, or why there was none. */
export type Outcome = number | "unanswered" | "hung" | "left";

/** A client with an address of its own, and so a key of its own, that visits under one policy. */
export class Caller<Policy extends string = string> {
  static #count = 0;
  readonly address = `10.0.${Caller.#count >> 8}.${Caller.#count++ & 255}`;
  readonly key = `ip:${this.address}`;
  readonly policy: Policy;
  /** Its answers that had no `RateLimit` header, which Weir leaves out of a degraded decision. */
  degraded = 0;
  readonly #outcomes = new Map<Outcome, number>();

  constructor(policy: Policy) {
    this.policy = policy;
  }

  count(outcome: Outcome): number {
    return this.#outcomes.get(outcome) ?? 0;
  }

  /** Whatever it has met besides these, as text, which is empty if there was nothing. */
  outcomesOtherThan(...expected: Outcome[]): string {
    return [...this.#outcomes]
      .filter(([outcome]) => !expected.includes(outcome))
      .map(([outcome, count]) => `${count} × ${outcome}`)
      .join(", ");
  }

  /** With `leaveAfterMs`, it resets the connection if no answer has come by then. */
  async visit(url: string, leaveAfterMs?: number): Promise<Outcome> {
    let timer: NodeJS.Timeout | undefined;
    const outcome = await new Promise<Outcome>((resolve) => {
      const outgoing = request(`${url}/${this.policy}`, {
        agent,
        headers: { "CF-Connecting-IP": this.address },
      });
      outgoing.on("error", () => resolve("unanswered"));
      outgoing.on("response", (response) => {
        if (!response.headers.ratelimit) this.degraded++;
        response
          .resume()
          .on("close", () => resolve(response.complete ? (response.statusCode ?? 0) : "unanswered"));
      });
      timer = setTimeout(() => {
        resolve(leaveAfterMs === undefined ? "hung" : "left");
        // Local workerd notices a reset at once, but not an orderly close.
        outgoing.socket?.resetAndDestroy();
      }, leaveAfterMs ?? HANG_MS);
      outgoing.end();
    });
    clearTimeout(timer);
    this.#outcomes.set(outcome, this.count(outcome) + 1);
    return outcome;
  }
}

/** Takes `count` turns, `connections` at a time. A turn that returns `false` ends its connection's share. */
export async function inParallel(
  connections: number,
  count: number,
  takeTurn: (turn: number) => Promise<unknown>,
): Promise<void> {
  let turn = 0;
  const connection = async () => {
    while (turn < count) if ((await takeTurn(turn++)) === false) return;
  };
  await Promise.all(Array.from({ length: connections }, connection));
}

export const inRotation = <Item>(items: Item[], turn: number) => items[turn % items.length] as Item;
