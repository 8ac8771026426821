import * as v from "valibot";
import { duration } from "./duration.ts";
import { fields, flag, flagOrWord, isTable, numberOrText, readFlag, scalar, wholeNumber } from "./values.ts";

/** Workers send these to the monitor, so a release may only add to them. */
export interface OverloadSettings {
  /** How much later than usual the origin may answer before it counts as full. */
  maxDelayMs: number;
  /** About how many calls the origin may have at once. */
  maxInFlight?: number;
  /** Whether to count who would be turned away, and turn nobody away. */
  shadow: boolean;
}

export const overloadEntries = {
  maxDelay: v.optional(duration(10, 60_000), "500ms"),
  maxInFlight: v.optional(numberOrText(wholeNumber(1, 1_000_000))),
  shadow: v.optional(flag, false),
};

const inFull = v.pipe(
  fields(overloadEntries),
  v.transform(({ maxDelay, ...rest }): OverloadSettings => ({ maxDelayMs: maxDelay, ...rest })),
);

const onOrOff = v.pipe(
  scalar(flagOrWord, 'true, false or a table such as { maxDelay = "500ms" }', readFlag),
  v.transform((isOn) => (isOn ? v.parse(inFull, {}) : undefined)),
);

export const overloadSettings = v.lazy((input) => (isTable(input) ? inFull : onOrOff));

/** Says that overload control cannot work, and how to mend that. Only the monitor sees all of the origin's load. */
export const needsMonitor = (remedy: string) =>
  `SETTINGS.overload: this needs the monitor, and does nothing without it; ${remedy}, or set overload = false`;

export const NO_MONITOR_BINDING = needsMonitor("bind the class MonitorObject as MONITOR");
