import type { PolicyTable } from "../config/policy.ts";
import { stateRate } from "../config/rate.ts";
import { DIRECTORY_KEY } from "../engine/directory.ts";
import type { BucketRef, Inspection, Overrides } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { show } from "../invalid.ts";
import type { KeyOverrides, KeyReport } from "../operations/answers.ts";
import type { KeyAdminOperations } from "../operations/interfaces.ts";
import { obstaclesOf, under, warningOfOwnRates } from "../operations/key-report.ts";
import type { Handlers } from "../operations/serve.ts";
import { bucketUnder } from "../rules/policy.ts";
import { isCounting } from "../rules/rule.ts";
import { shardOf } from "../rules/shards.ts";
import { ask } from "./backend.ts";
import { change, readPage, warningAbout } from "./directory.ts";
import { listUsage } from "./list-usage.ts";
import { type AdminParts, hasPolicy, nearMissOf, withWarnings } from "./mistakes.ts";
import { requireListedPlan, resolvePolicy } from "./named-policy.ts";

const UNKNOWN_TOP_UP =
  "This key has no top-up with that id under that policy, unless it was spent over 35 days ago. If it comes later, it adds nothing.";

/** `catchUp` hears of changes to policies, which a new or idle isolate may have missed. */
export function keyAdminHandlers(
  parts: AdminParts,
  catchUp = async () => {},
): Handlers<keyof KeyAdminOperations> {
  const { backend, policies, rules, guessKeys } = parts;
  /** A name that is not configured may be an inline policy's, so it is no error. */
  const spell = (name: string | undefined) => name && (policies.find(name)?.name ?? name);

  /** The object knows only the rates that it last met, so it is told which are in force. A shard has its share of one. */
  async function inForceFor(key: string): Promise<{ policies: BucketRef[] }> {
    await catchUp();
    const [, index] = /^global:(\d+)$/.exec(key) ?? [];
    const sharded = index ? rules.filter(isCounting).filter(({ shards }) => shards > 1) : [];
    const refs = policies.all.map((policy) => {
      const { shards = 1 } =
        sharded.find((rule) => rule.policies.some(({ name }) => name === policy.name)) ?? {};
      return bucketUnder(shardOf(policy, key, shards, (Number(index) + 0.5) / shards).policy, {});
    });
    return { policies: refs };
  }

  function bearsOn(name: string, overrides: Overrides): boolean {
    const policy = policies.find(name);
    return (
      hasPolicy(overrides, name) ||
      overrides.blocks.some((block) => block.policy === null) ||
      (overrides.plan !== undefined && policy?.plans !== undefined) ||
      (overrides.anchor !== undefined && policy?.rate.algorithm === "fixed-window")
    );
  }

  return {
    async block({ key, policy, duration: durationMs }) {
      const target = { ...(await inForceFor(key)), policy: spell(policy) };
      const reply = await change(backend, key, { op: "block", ...target, durationMs });
      return withWarnings(toReport(key, reply), warningOfShadow(target.policy, policies));
    },

    async unblock({ key, policy, only, client }) {
      if (client !== undefined && only !== "lockout")
        throw new WeirError(400, 'client: this field goes with only: "lockout"');
      if (policy === undefined && (only === "lockout" || only === "pause"))
        throw new WeirError(400, `policy: this field is required, as a ${only} is always under one`);
      const target = { ...(await inForceFor(key)), policy: spell(policy) };
      const reply = only
        ? await change(backend, key, { op: "lift", ...target, only, client })
        : await change(backend, key, { op: "unblock", ...target });
      return withObstacles(toReport(key, reply), policies);
    },

    async reset({ key, policy }) {
      const target = { ...(await inForceFor(key)), policy: spell(policy) };
      return withObstacles(toReport(key, await change(backend, key, { op: "reset", ...target })), policies);
    },

    async inspect({ key, suggest }) {
      const report = toReport(key, await ask(backend, key, { op: "inspect", ...(await inForceFor(key)) }));
      const { suggestions, spellingWarning } = await guessKeys(key);
      const warning = warningAbout(key) ?? (report.buckets.length === 0 && spellingWarning);
      return withWarnings(suggest ? { ...report, suggestions } : report, warning);
    },

    async setPlan({ key, plan, anchor, duration: durationMs }) {
      if (plan === undefined && anchor === undefined)
        throw new WeirError(400, "plan: this field is required, unless there is an anchor; null clears it");
      requireListedPlan(plan, policies);
      const command = { op: "setPlan", ...(await inForceFor(key)), plan, anchor, durationMs } as const;
      const report = toReport(key, await change(backend, key, command));
      return withWarnings(report, plan && warningOfOwnRates(report, (name) => policies.find(name)));
    },

    async topUp({ policy, key, permits, id, duration: durationMs }) {
      const target = { ...(await inForceFor(key)), ...bucketUnder(resolvePolicy(policies, policy), {}) };
      const reply = await change(backend, key, { op: "topUp", ...target, permits, id, durationMs });
      return { added: reply.added, ...toReport(key, reply) };
    },

    async revokeTopUp({ policy, key, id }) {
      const target = { ...(await inForceFor(key)), ...bucketUnder(resolvePolicy(policies, policy), {}) };
      const reply = await change(backend, key, { op: "revokeTopUp", ...target, id });
      return withWarnings(
        { revoked: reply.revoked, ...toReport(key, reply) },
        !reply.isKnown && UNKNOWN_TOP_UP,
      );
    },

    listUsage: (request) => catchUp().then(() => listUsage(parts, request)),

    async listOverrides({ policy, cursor }) {
      const { entries, lastKey } = await readPage(backend, DIRECTORY_KEY, cursor, (key) =>
        ask(backend, key, { op: "getOverrides" }),
      );
      const nearMiss = policy && !cursor && nearMissOf(policy, policies);
      if (nearMiss && !entries.some((entry) => hasPolicy(entry, policy))) throw nearMiss;
      const wanted = entries.filter((entry) => policy === undefined || bearsOn(policy, entry));
      return { keys: wanted.map((entry) => stateOverrides(entry.key, entry)), cursor: lastKey ?? null };
    },
  };
}

/** A policy in shadow mode refuses nobody, not even a key that is blocked. */
function warningOfShadow(blocked: string | undefined, policies: PolicyTable): string | undefined {
  const names = policies.all
    .filter(({ name, shadow }) => shadow && name === (blocked ?? name))
    .map(({ name }) => show(name));
  if (names.length === 0) return undefined;
  return `Shadow mode refuses nobody, so this block does not refuse the key under ${names.join(" or ")} while that lasts.`;
}

/** Says what still refuses a key after a change that was meant to let it in, and what would lift that. */
function withObstacles(report: KeyReport, policies: PolicyTable): KeyReport {
  const obstacles = obstaclesOf(report, (name) => policies.find(name)?.shadow ?? false);
  const causes = obstacles.map(({ policy, cause }) => `${cause} ${under(policy)}`);
  const locksAgain = obstacles.find(
    ({ policy, cause }) => policy && cause === "out of permits" && policies.find(policy)?.blockForMs,
  );
  return withWarnings(
    report,
    obstacles.length > 0 && `The key is still ${causes.join(", and ")}.`,
    obstacles.some(({ policy }) => !policy) &&
      "To lift the block on all of them, use unblock with no policy.",
    locksAgain &&
      `So the next attempt under "${locksAgain.policy}" starts a new block. Use reset to let it in.`,
  );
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
    buckets: buckets.map((bucket) => ({
      ...bucket,
      rate: stateRate(bucket.rate),
      ...(bucket.rate.plan && { plan: bucket.rate.plan }),
    })),
    ...(pauses && { pauses }),
    ...(warning && { warning }),
  };
}
