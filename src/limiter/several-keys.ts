import type { Check, Verdict } from "../engine/protocol.ts";
import { ask, type Backend, type Context } from "./backend.ts";
import { release } from "./release.ts";
import { byKey, note, type Verdicts } from "./verdicts.ts";

/* No transaction spans two objects. These are the steps that make do without one, in turn or in parallel. */

/** Each key with its checks, in the order in which the keys first appear. */
export type Groups = [key: string, checks: Check[]][];

/** Has `askKeys` decide the checks, unless leases cover them all or a refusal of one key is known without asking. */
export function decideAcrossKeys(
  { backend, host }: Context,
  checks: Check[],
  askKeys: (groups: Groups) => Promise<Verdicts>,
): Promise<Verdicts> {
  const granted = backend.grantTogether?.(checks);
  if (granted) return Promise.resolve(note(new Map(), checks, granted));
  // A flood on a spent key should not take and give back permits of the other keys.
  const groups = [...byKey(checks)];
  for (const [key, group] of groups) {
    const recalled = backend.recall?.(key, group);
    if (recalled) return Promise.resolve(note(new Map(), group, recalled));
  }
  const verdicts = askKeys(groups);
  // A caller that disconnects must not cut the giving back short.
  host.waitUntil(verdicts.catch(() => {}));
  return verdicts;
}

/** Until every key has answered, an object must not block anybody on the strength of these grants. */
export function asProvisional(checks: Check[]): Check[] {
  return checks.map((check) => ({ ...check, provisional: true }));
}

/** Asks one key for verdicts that carry their grants, so that those can be given back. */
export async function askForGrants(backend: Backend, key: string, claims: Check[]): Promise<Verdict[]> {
  return (await ask(backend, key, { op: "check", claims, wantTickets: true })).verdicts;
}

/**
 * Tells the objects, off the request's path, that their grants stand. It leaves out those of `finalKey`, which was
 * not asked provisionally, and those of attempts, which the origin has yet to judge.
 */
export function confirm({ backend, host }: Context, verdicts: Verdicts, finalKey?: string): void {
  host.waitUntil(
    release(backend, verdicts, ({ key, provisional }) =>
      key === finalKey || provisional ? undefined : "keep",
    ),
  );
}
