import { WeirError } from "../../error.ts";
import type { GetConfigAnswer } from "../../operations/get-config.ts";

/* The answers of Weir's client, under the names that the page uses. */

export type { StatedRate } from "../../config/rate.ts";
export type { Counts } from "../../monitor/protocol.ts";
export type { KeyOverrides, KeyReport } from "../../operations/answers.ts";
export type { ExplainAnswer as Explanation } from "../../operations/explain.ts";
export type { GetConfigAnswer as Config } from "../../operations/get-config.ts";
export type { StatsAnswer as Stats } from "../../operations/monitor.ts";

export type PolicyChange = GetConfigAnswer["changes"][number];

export const statusOf = (error: unknown) => (error instanceof WeirError ? error.status : undefined);

/** Why a read failed. The client adds that the call may have taken effect, which says nothing about a read. */
export const causeOf = ({ message }: Error) => message.replace(/; (the call|a change) may or may not .*/, "");
