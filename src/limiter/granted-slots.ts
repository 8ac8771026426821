import { bucketOf } from "../rules/policy.ts";
import { ask, type Context } from "./backend.ts";
import { keepSlots, type Slot } from "./slot-keeper.ts";
import type { Verdicts } from "./verdicts.ts";

/** Keeps the slots that a request was granted. The returned function releases them. */
export function keepSlotsOf(verdicts: Verdicts, { backend, host }: Context): () => Promise<void> {
  const slots: Slot[] = [];
  for (const [check, { unit, id, periodMs }] of verdicts) {
    if (!unit || id === undefined) continue;
    const named = { ...bucketOf(check), id };
    slots.push({
      holdMs: periodMs,
      renew: async () => (await ask(backend, check.key, { op: "renewSlot", ...named })).wasHeld,
      release: () => ask(backend, check.key, { op: "endSlot", ...named }),
    });
  }
  const release = keepSlots(slots, host);
  // A request whose client has left lives on only for work that it has declared by then.
  let finish: () => void;
  host.waitUntil(new Promise<void>((resolve) => (finish = resolve)));
  return () => release().then(finish);
}
