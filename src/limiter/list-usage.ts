import { instantIn } from "../algorithms/calendar.ts";
import type { PolicyTable } from "../config/policy.ts";
import { directoryOfUsage } from "../engine/directory.ts";
import { WeirError } from "../error.ts";
import type { Handlers } from "../operations/serve.ts";
import { bucketUnder } from "../rules/policy.ts";
import { ask, type Context } from "./backend.ts";
import { readPage } from "./directory.ts";
import { nearMissOf } from "./mistakes.ts";
import { resolvePolicy } from "./named-policy.ts";

/** One page of the keys that have history under a policy. A key whose object fails fails the page, and is never left out. */
export async function listUsage(
  { backend, host, policies }: Context & { policies: PolicyTable },
  request: Parameters<Handlers<"listUsage">["listUsage"]>[0],
) {
  const { at, cursor } = request;
  const policy = resolvePolicy(policies, request.policy);
  const timeZone = policy.rate?.algorithm === "fixed-window" ? policy.rate.timeZone : undefined;
  // The cursor has the first page's instant, or else a month could end between two pages.
  const atMs = typeof at === "string" ? instantIn(at, timeZone) : (at ?? cursor?.atMs ?? host.now());
  const { entries, lastKey } = await readPage(
    backend,
    directoryOfUsage(policy.name),
    cursor?.key,
    async (key) => {
      const { windows, listing } = await ask(backend, key, {
        op: "usageAt",
        ...bucketUnder(policy, { key }),
        atMs,
      });
      return { windows, mark: listing };
    },
  );
  if (entries.length === 0 && !cursor && !lastKey) {
    const nearMiss = nearMissOf(policy.name, policies);
    if (nearMiss) throw nearMiss;
    if (policy.rate && !policy.historyMs)
      throw new WeirError(400, `policy: "${policy.name}" keeps no usage; give it a history, such as "400d"`);
  }
  return {
    keys: entries.flatMap(({ key, windows }) => windows.map((window) => ({ key, ...window }))),
    cursor: lastKey === undefined ? null : `${atMs}/${lastKey}`,
  };
}
