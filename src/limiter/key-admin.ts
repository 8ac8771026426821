import { parse } from "../config/parse.ts";
import type { Policies } from "../config/policy.ts";
import { stateRate } from "../config/rate.ts";
import type { Inspection } from "../engine/protocol.ts";
import type { KeyReport } from "./answers.ts";
import { ask, type Backend } from "./backend.ts";
import type { KeyAdminOperations } from "./operations.ts";
import { blockRequest, inspectRequest, keyAndPolicyRequest } from "./requests.ts";

export function createKeyAdminOperations(backend: Backend, policies: Policies): KeyAdminOperations {
  /** A name that is not configured may be an inline policy's, so it is no error. */
  const spell = (name: string | undefined) => name && (policies.find(name)?.name ?? name);

  const forgetting = (op: "unblock" | "reset") => async (request: unknown) => {
    const { key, policy } = parse(keyAndPolicyRequest, request);
    return toReport(key, await ask(backend, key, { op, policy: spell(policy) }));
  };

  return {
    async block(request) {
      const { key, policy, duration: durationMs } = parse(blockRequest, request);
      return toReport(key, await ask(backend, key, { op: "block", policy: spell(policy), durationMs }));
    },
    unblock: forgetting("unblock"),
    reset: forgetting("reset"),
    async inspect(request) {
      const { key } = parse(inspectRequest, request);
      return toReport(key, await ask(backend, key, { op: "inspect" }));
    },
  };
}

function toReport(key: string, { buckets, rates, blocks }: Inspection): KeyReport {
  return {
    key,
    buckets: buckets.map((bucket) => ({ ...bucket, rate: stateRate(bucket.rate) })),
    rates: rates.map((stored) => ({ ...stored, rate: stateRate(stored.rate) })),
    blocks,
  };
}
