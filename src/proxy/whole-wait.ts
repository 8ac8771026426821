import type { Check } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import type { Backend } from "../limiter/backend.ts";
import { BoundedMap } from "../limiter/bounded-map.ts";
import { Grants } from "../limiter/grants.ts";
import type { Decision } from "../operations/answers.ts";
import { isCommonKey } from "../rules/common-keys.ts";

/*
 * The first refusal stops the asking, so a key that was spared may have a longer wait. A program just asks again, but a
 * person takes the page at its word. So a page peeks at the spared keys too, which spends nothing.
 *
 * The refusing key must go on shielding the others from a flood. It earns one peek a second, and none at a key that
 * everybody shares. Without a peek, the page says "at least".
 */

const PEEK_EVERY_MS = 1000;
const MAX_KEYS = 4096;

/** The last peek that each refusing key has earned. It has no decisions until the objects have answered. */
type Peeks = BoundedMap<string, { atMs: number; question: string; decisions: Decision[] }>;
const peeksByBackend = new WeakMap<Backend, Peeks>();

/** What the checks that a refusal spared would refuse too, and whether any of them remains unknown. */
export async function peekAtSpared(grants: Grants): Promise<{ refusals: Decision[]; mayBeLonger: boolean }> {
  const spared = grants.checks.filter((check) => !grants.byCheck.has(check) && !check.shadow);
  const own = spared.filter(({ key }) => !isCommonKey(key));
  const known = own.length > 0 ? (await peek(grants, own)).filter(({ degraded }) => !degraded) : [];
  return { refusals: known.filter(({ reason }) => reason), mayBeLonger: known.length < spared.length };
}

async function peek({ context, refusedKey = "" }: Grants, checks: Check[]): Promise<Decision[]> {
  const peeks: Peeks = peeksByBackend.get(context.backend) ?? new BoundedMap(MAX_KEYS);
  peeksByBackend.set(context.backend, peeks);
  const latest = { atMs: context.host.now(), question: JSON.stringify(checks), decisions: [] as Decision[] };
  const last = peeks.get(refusedKey);
  if (last && latest.atMs < last.atMs + PEEK_EVERY_MS)
    return last.question === latest.question ? last.decisions : [];

  peeks.set(refusedKey, latest);
  try {
    latest.decisions = (await new Grants(context, checks).peek()).decisions;
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
  }
  return latest.decisions;
}
