import { period } from "../../config/duration.ts";
import { parse } from "../../config/parse.ts";
import type { StatedRate } from "./answers.ts";

export interface TypedRate {
  limit: number;
  period?: string;
  burst?: number;
}

/** Reads the fields of `RateFields`, and leaves out those that are empty. It throws if the period is not one. */
export function readRateFields(field: (name: string) => string): TypedRate {
  const [typedPeriod, burst] = [field("period").trim(), field("burst")];
  // The dialog that follows has no field for the period, so a mistake in it must show here.
  if (field("period")) parse(period, typedPeriod, "Period");
  return {
    limit: Number(field("limit")),
    ...(typedPeriod && { period: typedPeriod }),
    ...(burst && { burst: Number(burst) }),
  };
}

/**
 * `set-rate` takes a missing burst to be the limit, so lowering 100 with a burst of 20 to 50 would raise the burst. This
 * scales it with the rate instead.
 */
export function withScaledBurst(typed: TypedRate, before: StatedRate | undefined): TypedRate {
  if (typed.burst || !before?.burst || before.burst === before.limit) return typed;
  const [beforeMs, afterMs] = [before, typed].map((rate) => Number(parse(period, rate.period, "period"))) as [
    number,
    number,
  ];
  const burst = Math.round((before.burst * typed.limit * beforeMs) / (before.limit * afterMs));
  // A period of a month gives no number, and Weir then says that a token bucket cannot have one.
  return { ...typed, burst: Math.max(1, burst || 1) };
}
