import type { Check } from "../engine/protocol.ts";
import type { Context } from "./backend.ts";
import { isRefused } from "./decision.ts";
import { EVERYTHING, release } from "./release.ts";
import { askForGrants, asProvisional, confirm, decideAcrossKeys, type Groups } from "./several-keys.ts";
import { note, type Verdicts } from "./verdicts.ts";

/**
 * Asks all keys at once, with one call each, so no key shields another. If any refuses or fails, the permits that
 * the others granted are given back. The checks may not wait, as nothing here brings their waits into line.
 */
export function decideInParallel(context: Context, checks: Check[]): Promise<Verdicts> {
  return decideAcrossKeys(context, checks, (groups) => askAll(context, groups));
}

async function askAll(context: Context, groups: Groups): Promise<Verdicts> {
  const { backend } = context;
  // A failure must wait for the other answers too, since a grant can only be given back once it has arrived.
  const outcomes = await Promise.allSettled(
    groups.map(async ([key, checks]) => ({
      checks,
      answers: await askForGrants(backend, key, asProvisional(checks)),
    })),
  );
  const answered = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
  const failure = outcomes.find((outcome) => outcome.status === "rejected");
  const verdicts: Verdicts = new Map();
  for (const { checks, answers } of answered) note(verdicts, checks, answers);

  const isGranted = !failure && !answered.some(({ checks, answers }) => isRefused(checks, answers));
  if (isGranted) confirm(context, verdicts);
  else await release(backend, verdicts, EVERYTHING);
  if (failure) throw failure.reason;
  return verdicts;
}
