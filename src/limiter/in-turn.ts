import type { Check } from "../engine/protocol.ts";
import type { Context } from "./backend.ts";
import { decide, type Manner } from "./decide.ts";

export const decideInTurn = (
  context: Context,
  checks: Check[],
  manner?: Manner & { needsGrants?: boolean },
) => decide(context, checks, manner).then(({ verdicts }) => verdicts);
