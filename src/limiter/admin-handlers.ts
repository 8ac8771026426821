import type { PolicyTable } from "../config/policy.ts";
import { stateRate } from "../config/rate.ts";
import type { Inspection, Overrides } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { show } from "../invalid.ts";
import type { KeyOverrides, KeyReport } from "../operations/answers.ts";
import type { KeyAdminOperations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import { DEFAULT_IPV6_PREFIX_BITS } from "../rules/address.ts";
import { bucketUnder } from "../rules/policy.ts";
import { type KeyedSite, suggestKeys } from "../rules/suggest-keys.ts";
import { ask, type Backend } from "./backend.ts";
import { usedOf } from "./decision.ts";
import { change, readPage, warningAbout } from "./directory.ts";
import { requireListedPlan, resolvePolicy } from "./named-policy.ts";

/** An embedded limiter has no rules, and its middleware groups addresses in the default way. */
const NO_SITE = { rules: [], settings: { ipv6PrefixBits: DEFAULT_IPV6_PREFIX_BITS } };

export function keyAdminHandlers(
  backend: Backend,
  policies: PolicyTable,
  site: KeyedSite = NO_SITE,
  catchUp = async () => {},
): Handlers<keyof KeyAdminOperations> {
  /** A name that is not configured may be an inline policy's, so it is no error. */
  const spell = (name: string | undefined) => name && (policies.find(name)?.name ?? name);

  /** Warns of an address or an e-mail address that has no usage itself, if the rules count it under another key. */
  async function report(key: string, inspection: Inspection & { warning?: string }): Promise<KeyReport> {
    const isDoubtful = !inspection.warning && inspection.buckets.length === 0 && site.rules.length > 0;
    const suggestions = isDoubtful ? await suggestKeys(key, site) : [];
    const meant = suggestions.find((one) => key.includes("@") || (one.key.startsWith("ip:") && !one.needs));
    if (!meant) return toReport(key, inspection);
    const others = meant.needs ? `, together with ${meant.needs.join(" and ")}` : "";
    const warning = `This concerns only the key ${show(key)}. The proxy would count that as ${meant.key}${others}.`;
    return toReport(key, { ...inspection, warning });
  }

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
      // A new or idle isolate may not have heard that a policy is in shadow mode. The block does not wait for that.
      const [reply] = await Promise.all([
        change(backend, key, { op: "block", policy: spell(policy), durationMs }),
        catchUp(),
      ]);
      return withWarning(await report(key, reply), warningOfShadow(spell(policy), policies));
    },

    async unblock({ key, policy, only, client }) {
      if (client !== undefined && only !== "lockout")
        throw new WeirError(400, 'client: this field goes with only: "lockout"');
      if (policy === undefined && (only === "lockout" || only === "pause"))
        throw new WeirError(400, `policy: this field is required, as a ${only} is always under one`);
      const reply = only
        ? await change(backend, key, { op: "lift", only, policy: spell(policy), client })
        : await change(backend, key, { op: "unblock", policy: spell(policy) });
      const warning = reply.warning ?? (only ? undefined : warningOfLockout(reply, policies));
      return withWarning(await report(key, { ...reply, warning }), warningOfWiderBlock(reply));
    },

    async reset({ key, policy }) {
      const reply = await change(backend, key, { op: "reset", policy: spell(policy) });
      return withWarning(await report(key, reply), warningOfWiderBlock(reply));
    },

    async inspect({ key, suggest }) {
      const inspection = await ask(backend, key, { op: "inspect" });
      const state = await report(key, { ...inspection, warning: warningAbout(key) });
      return suggest ? { ...state, suggestions: await suggestKeys(key, site) } : state;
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

function withWarning(report: KeyReport, warning: string | undefined): KeyReport {
  if (!warning) return report;
  return { ...report, warning: report.warning ? `${report.warning} ${warning}` : warning };
}

/** A policy in shadow mode refuses nobody, not even a key that is blocked. */
function warningOfShadow(blocked: string | undefined, policies: PolicyTable): string | undefined {
  const names = policies.all
    .filter(({ name, shadow }) => shadow && name === (blocked ?? name))
    .map(({ name }) => show(name));
  if (names.length === 0) return undefined;
  return `Shadow mode refuses nobody, so this block does not refuse the key under ${names.join(" or ")} while that lasts.`;
}

/** Lifting what is under one policy leaves the block on all of them. */
function warningOfWiderBlock({ blocks }: Inspection): string | undefined {
  if (!blocks.some(({ policy }) => policy === null)) return undefined;
  return "The key is still blocked under every policy. To lift that, use unblock with no policy.";
}

/** `unblock` keeps usage, so it does not let in somebody whose bucket is still spent. */
function warningOfLockout({ buckets, blocks }: Inspection, policies: PolicyTable): string | undefined {
  const spent = buckets.find(
    ({ policy, remaining }) =>
      remaining === 0 &&
      policies.find(policy)?.blockForMs &&
      !blocks.some((block) => block.policy === policy),
  );
  return (
    spent &&
    `Nothing is left under "${spent.policy}", so the next attempt starts a new block. Use reset to let it in.`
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
    buckets: buckets.map((bucket) => ({ ...bucket, used: usedOf(bucket), rate: stateRate(bucket.rate) })),
    ...(pauses && { pauses }),
    ...(warning && { warning }),
  };
}
