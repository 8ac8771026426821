import type { Policies } from "../config/policy.ts";
import { stateRate } from "../config/rate.ts";
import type { Inspection, Overrides } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import type { KeyOverrides, KeyReport } from "../operations/answers.ts";
import type { KeyAdminOperations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import { bucketUnder } from "../rules/policy.ts";
import { ask, type Backend } from "./backend.ts";
import { usedOf } from "./decision.ts";
import { change, readPage, warningAbout } from "./directory.ts";
import { requireListedPlan, resolvePolicy } from "./named-policy.ts";

export function keyAdminHandlers(backend: Backend, policies: Policies): Handlers<keyof KeyAdminOperations> {
  /** A name that is not configured may be an inline policy's, so it is no error. */
  const spell = (name: string | undefined) => name && (policies.find(name)?.name ?? name);

  const forgetting =
    (op: "unblock" | "reset") =>
    async ({ key, policy }: { key: string; policy?: string }) => {
      return toReport(key, await change(backend, key, { op, policy: spell(policy) }));
    };

  function bearsOn(name: string, { rates, blocks, plan, anchor, topUps = [] }: Overrides): boolean {
    const policy = policies.find(name);
    return (
      [...rates, ...blocks, ...topUps].some(
        (one) => (one.policy ?? name).toLowerCase() === name.toLowerCase(),
      ) ||
      (plan !== undefined && policy?.plans !== undefined) ||
      (anchor !== undefined && policy?.rate.algorithm === "fixed-window")
    );
  }

  return {
    async block({ key, policy, duration: durationMs }) {
      return toReport(key, await change(backend, key, { op: "block", policy: spell(policy), durationMs }));
    },
    unblock: forgetting("unblock"),
    reset: forgetting("reset"),
    async inspect({ key }) {
      return toReport(key, { ...(await ask(backend, key, { op: "inspect" })), warning: warningAbout(key) });
    },

    async setPlan({ key, plan, anchor = plan === null ? null : undefined, duration: durationMs }) {
      if (plan === undefined && anchor === undefined)
        throw new WeirError(400, "plan: this field is required, unless there is an anchor; null clears it");
      requireListedPlan(plan, policies);
      const affected = policies.all.filter(({ rate, plans }) => plans || rate.algorithm === "fixed-window");
      const refs = affected.map((policy) => bucketUnder(policy, {}));
      return toReport(
        key,
        await change(backend, key, { op: "setPlan", plan, anchor, durationMs, policies: refs }),
      );
    },

    async topUp({ policy, key, permits, id, duration: durationMs }) {
      const bucket = bucketUnder(resolvePolicy(policies, policy), {});
      const reply = await change(backend, key, { op: "topUp", ...bucket, permits, id, durationMs });
      return { added: reply.added, ...toReport(key, reply) };
    },

    async listOverrides({ policy, cursor }) {
      const { entries, lastKey } = await readPage(backend, cursor);
      const wanted = entries.filter((entry) => policy === undefined || bearsOn(policy, entry));
      return { keys: wanted.map((entry) => stateOverrides(entry.key, entry)), cursor: lastKey ?? null };
    },
  };
}

function stateOverrides(key: string, { rates, blocks, plan, anchor, topUps }: Overrides): KeyOverrides {
  return {
    key,
    rates: rates.map((stored) => ({ ...stored, rate: stateRate(stored.rate) })),
    blocks,
    ...(plan && { plan }),
    ...(anchor && { anchor }),
    ...(topUps && { topUps }),
  };
}

function toReport(key: string, inspection: Inspection & { warning?: string }): KeyReport {
  const { buckets, pauses, warning } = inspection;
  return {
    ...stateOverrides(key, inspection),
    buckets: buckets.map((bucket) => ({ ...bucket, used: usedOf(bucket), rate: stateRate(bucket.rate) })),
    ...(pauses && { pauses }),
    ...(warning && { warning }),
  };
}
