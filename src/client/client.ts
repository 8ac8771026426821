import { WeirError } from "../error.ts";
import { EFFECTS } from "../operations/effects.ts";
import type { AdminOperations, KeyAdminOperations, Operations } from "../operations/interfaces.ts";
import type { CheckRequest } from "../operations/public-types.ts";
import type { Method } from "../operations/table.ts";
import { acquire } from "./acquire.ts";
import { type Bucket, createHandle, type LimiterHandle } from "./handle.ts";
import { clockOf, connect, type Transport } from "./transports/transport.ts";
import { type SlotWork, withSlot } from "./with-slot.ts";

interface Handles {
  /**
   * Returns a handle on one bucket, which suits code that paces its own work. `key` defaults to the policy's name, so
   * that all callers share the bucket. `client` picks the bucket under a per-client rate, and `plan` and `anchor` go
   * with each check.
   *
   * @example
   * ```ts
   * const uploads = weir.limiter({ name: "uploads", limit: 1_000_000, period: "1s" }, user.id);
   * ```
   */
  limiter(
    policy: Bucket["policy"],
    key?: Bucket["key"],
    options?: Omit<Bucket, "policy" | "key">,
  ): LimiterHandle;

  /**
   * Runs `work` while it holds a slot of a limit on concurrency. It renews the slot for as long as the work takes, and
   * releases it however that ends. With no slot free it throws a `WeirError` with status 429, or with `maxWaitMs` first
   * waits its turn for one.
   *
   * @example
   * ```ts
   * const report = await weir.withSlot({ policy: "exports", key: user.id }, async (signal) => {
   *   return (await fetch("https://vendor.example.com/export", { signal })).text();
   * });
   * ```
   */
  withSlot<Result>(request: CheckRequest, work: SlotWork<Result>): Promise<Result>;
}

/** Every operation. The admin ones need `ADMIN_TOKEN` or the entrypoint `Admin`. */
export type Client = AdminOperations & Handles;
/** An embedded limiter has no proxy and no monitor. */
export type EmbeddedClient = Operations & KeyAdminOperations & Handles;

/**
 * Makes a client for a limiter in this process, from `createLimiter` or `createTestLimiter`. Use it when you want
 * handles, which the limiter alone does not have.
 *
 * @example
 * ```ts
 * const weir = createClient(createLimiter(env.KEYS, { policies: { vendor: "5/second" } }));
 * await weir.limiter("vendor").acquire();
 * ```
 */
export function createClient(transport: Operations & KeyAdminOperations & { fetch?: never }): EmbeddedClient;
/**
 * Makes a client for a Weir Worker. Pass a service binding from a Worker in the same account, and `{ url, token }` from
 * anywhere else. This makes no call and keeps no permits, so a client for each request costs nothing.
 *
 * @example
 * ```ts
 * const weir = createClient(env.WEIR);
 * const overHttp = createClient({ url: "https://weir.example.com", token: env.API_TOKEN });
 * const { allowed } = await weir.check({ policy: "api", key: user.id });
 * ```
 */
export function createClient(transport: Transport): Client;
export function createClient(transport: Transport): Client {
  const connection = connect(transport);
  const clock = clockOf(transport);
  const send = connection();
  const methods = Object.keys(EFFECTS) as Method[];
  const operations = methods.map((method) => [method, (request?: object) => send(method, request ?? {})]);

  return {
    ...(Object.fromEntries(operations) as AdminOperations),
    acquire: (request, signal) => acquire(send, clock, request ?? {}, signal),
    withSlot: (request, work) => withSlot(connection(), clock, request, work),

    limiter(policy, ...rest) {
      const [key = nameOf(policy), options] = rest;
      // This catches `limiter(policy, user.id)` for a user with no id, which would put all such users in one bucket.
      if (rest.length === 1 && rest[0] === undefined)
        throw new WeirError(400, "key: expected text or an integer, got undefined");
      return createHandle(connection, clock, { ...options, policy, key });
    },
  };
}

/** Returns the policy's name, trimmed as Weir will trim it. Otherwise a stray space would make a second bucket. */
function nameOf(policy: Bucket["policy"]): string {
  return String(typeof policy === "string" ? policy : policy?.name).trim();
}
