import type { Policies } from "../config/policy.ts";
import { stateRate } from "../config/rate.ts";
import type { Inspection } from "../engine/protocol.ts";
import { show } from "../invalid.ts";
import type { KeyReport } from "../operations/answers.ts";
import type { KeyAdminOperations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import { ask, type Backend } from "./backend.ts";

export function keyAdminHandlers(backend: Backend, policies: Policies): Handlers<keyof KeyAdminOperations> {
  /** A name that is not configured may be an inline policy's, so it is no error. */
  const spell = (name: string | undefined) => name && (policies.find(name)?.name ?? name);

  const forgetting =
    (op: "unblock" | "reset") =>
    async ({ key, policy }: { key: string; policy?: string }) => {
      return toReport(key, await ask(backend, key, { op, policy: spell(policy) }));
    };

  return {
    async block({ key, policy, duration: durationMs }) {
      return toReport(key, await ask(backend, key, { op: "block", policy: spell(policy), durationMs }));
    },
    unblock: forgetting("unblock"),
    reset: forgetting("reset"),
    async inspect({ key }) {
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
    ...warningAbout(key),
  };
}

/** Any text may be a key, so this is no error. But whoever types a star most likely means many keys. */
export function warningAbout(key: string): { warning?: string } {
  if (!key.includes("*")) return {};
  const advice = "For every key, change the policy; for many addresses, use ban or brake.";
  return {
    warning: `Keys are literal: "*" is no wildcard, so this concerns only the one key ${show(key)}. ${advice}`,
  };
}
