import * as v from "valibot";
import { numberOrWord, oneOrMany, scalar } from "./values.ts";

const status = scalar(numberOrWord, 'a status such as 401, or a class such as "5xx"', (typed) => {
  if (/^[1-5]xx$/i.test(typed))
    return Array.from({ length: 100 }, (_, units) => Number(typed[0]) * 100 + units);
  return /^[1-5]\d\d$/.test(typed) ? [Number(typed)] : undefined;
});

/** The statuses of a response. They stand apart from the conditions, so that a guard's bundle has none of those. */
export const statuses = v.pipe(
  oneOrMany(status),
  v.transform((lists) => new Set(lists.flat())),
);
