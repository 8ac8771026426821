import { period } from "../../config/duration.ts";
import { parse } from "../../config/parse.ts";
import { formatCount } from "../../wording.ts";
import type { Policy } from "./answers.ts";
import { Field, type Fields } from "./forms.tsx";

const AMOUNT = { type: "number", min: "1" } as const;

export type TypedRate = ReturnType<typeof readRateFields>;

/** The fields that replace `rate`. With no `burst`, Weir scales it with the rate. */
export const RateFields = ({ rate, burst }: { rate?: Policy["rate"]; burst?: number }) => (
  <>
    <Field label="Limit" name="limit" {...AMOUNT} value={rate?.limit} required />
    {rate?.algorithm !== "concurrency" && (
      <Field label="Period" name="period" value={rate?.period ?? "1m"} width="narrow" required />
    )}
    {rate?.burst !== undefined && (
      <Field label="Burst" name="burst" {...AMOUNT} value={burst} placeholder="auto" width="narrow" />
    )}
  </>
);

/** Leaves out the fields that are empty. It throws if the period is not one. */
export function readRateFields(field: Fields) {
  const [typedPeriod, burst] = [field("period").trim(), field("burst")];
  // The dialog that follows has no field for the period, so a mistake in it must show here.
  if (field("period")) parse(period, typedPeriod, "Period");
  return {
    limit: Number(field("limit")),
    ...(typedPeriod && { period: typedPeriod }),
    ...(burst && { burst: Number(burst) }),
  };
}

export const formatTypedRate = ({ limit, period, burst }: TypedRate) =>
  `${formatCount(limit)} ${period ? `per ${period}` : "at once"}${burst ? ` with a burst of ${formatCount(burst)}` : ""}`;
