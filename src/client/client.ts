import { WeirError } from "../error.ts";
import type { AdminOperations, KeyAdminOperations, Operations } from "../operations/interfaces.ts";
import { METHODS } from "../operations/table.ts";
import { acquire } from "./acquire.ts";
import { type Bucket, createHandle, type LimiterHandle } from "./handle.ts";
import { clockOf, connect, type Transport } from "./transports/transport.ts";

interface Handles {
  /** A handle on one bucket. `key` defaults to the policy's name, and `client` is for a per-client rate. */
  limiter(policy: Bucket["policy"], key?: Bucket["key"], options?: Pick<Bucket, "client">): LimiterHandle;
}

/** Every operation. The admin ones need `ADMIN_TOKEN` or the entrypoint `Admin`. */
export type Client = AdminOperations & Handles;
/** An embedded limiter has no proxy and no monitor. */
export type EmbeddedClient = Operations & KeyAdminOperations & Handles;

/** Makes no call and keeps no permits, so a client for each request costs nothing. */
export function createClient(transport: Operations & KeyAdminOperations & { fetch?: never }): EmbeddedClient;
export function createClient(transport: Transport): Client;
export function createClient(transport: Transport): Client {
  const connection = connect(transport);
  const clock = clockOf(transport);
  const send = connection();
  const operations = METHODS.map((method) => [method, (request?: object) => send(method, request ?? {})]);

  return {
    ...(Object.fromEntries(operations) as AdminOperations),
    acquire: (request, signal) => acquire(send, clock, request ?? {}, signal),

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
