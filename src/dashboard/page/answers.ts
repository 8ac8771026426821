import type { Client } from "../../client/client.ts";
import { WeirError } from "../../error.ts";

/* The answers of Weir's client, under the names that the page uses. */

export type Config = Awaited<ReturnType<Client["getConfig"]>>;
export type Stats = Awaited<ReturnType<Client["stats"]>>;
export type KeyReport = Awaited<ReturnType<Client["inspect"]>>;
export type Usage = Awaited<ReturnType<Client["usage"]>>;
export type Policy = Config["policies"][number];
export type PolicyChange = Config["changes"][number];

export const statusOf = (error: unknown) => (error instanceof WeirError ? error.status : undefined);

/** Why a read failed. The client adds that the call may have taken effect, which says nothing about a read. */
export const causeOf = ({ message }: Error) => message.replace(/; (the call|a change) may or may not .*/, "");
