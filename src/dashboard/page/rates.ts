import { period } from "../../config/duration.ts";
import { parse } from "../../config/parse.ts";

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
