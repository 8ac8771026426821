import type { Check } from "../engine/protocol.ts";
import type { Context } from "./backend.ts";
import { decideInTurn } from "./in-turn.ts";

export const decideInParallel = (context: Context, checks: Check[]) =>
  decideInTurn(context, checks, { parallel: true });
