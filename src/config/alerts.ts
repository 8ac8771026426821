import * as v from "valibot";
import { KEPT_MS, MAX_PERMITS } from "../bounds.ts";
import { Invalid, show } from "../invalid.ts";
import { duration } from "./duration.ts";
import { anyWord, fields, matching, numberOrText, readFlag, scalar, wholeNumber } from "./values.ts";

/** What can go wrong. Each is a share of the traffic, and has the setting of its name as its threshold. */
export const CONDITIONS = ["originErrors", "degraded", "refused", "overloaded"] as const;
export type AlertCondition = (typeof CONDITIONS)[number];

/** These are judged for each origin by itself, and the others for the whole site. */
export const isAboutOrigin = (condition: AlertCondition) =>
  condition === "originErrors" || condition === "overloaded";

const SHARE = 'a share above 0 and up to "100%", such as "25%" or 0.25, or false for no alert';

const share = scalar(anyWord, SHARE, (typed, input): number | false | undefined => {
  if (readFlag(typed) === false) return false;
  const [, digits, percent] = /^(\d*\.?\d+)\s*(%)?$/.exec(typed) ?? [];
  const number = Number(digits);
  if (!percent && number >= 1 && number <= 100)
    throw new Invalid(`${show(input)} is ambiguous; write a share with its sign, such as "${number}%"`);
  const share = percent ? number / 100 : number;
  return share > 0 && share <= 1 ? share : undefined;
});

/** It goes into chat messages, so it has none of the signs that could mention somebody there. */
const SITE_NAME = /^[\p{L}\p{M}\p{N} ._-]{1,64}$/u;

export const alertSettings = v.pipe(
  fields(
    {
      originErrors: v.optional(share, "25%"),
      degraded: v.optional(share, "10%"),
      refused: v.optional(share, "50%"),
      overloaded: v.optional(share, "5%"),
      for: v.optional(duration(1000, KEPT_MS), "1m"),
      minRequests: v.optional(numberOrText(wholeNumber(1, MAX_PERMITS)), 10),
      name: v.optional(matching(SITE_NAME, "1 to 64 letters, digits, spaces, dots, hyphens or underscores")),
    },
    'a table such as { originErrors = "25%", for = "1m" }',
  ),
  v.transform(({ for: forMs, ...rest }) => ({ ...rest, forMs })),
);

/** Workers send these to the monitor, so a release may only add to them. */
export type AlertSettings = v.InferOutput<typeof alertSettings>;

/** The secret `ALERT_URL`, if it is an http or https URL. */
export function webhookOf(secret: unknown): URL | undefined {
  const url = typeof secret === "string" ? URL.parse(secret) : null;
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

/** Why no alert will reach `ALERT_URL`, if it is set. That is no reason to stop serving, and the secret is not shown. */
export function doubtAboutAlerts(secret: unknown, hasMonitor: boolean): string | undefined {
  if (!secret) return undefined;
  if (!webhookOf(secret)) return "ALERT_URL: expected an http or https URL, so no alert will be sent";
  return hasMonitor ? undefined : "ALERT_URL: the monitor is off, so no alert will be sent";
}
