import { isDeepStrictEqual } from "node:util";
import type { KeyUsage, ListUsageAnswer } from "../../../src/operations/public-types.ts";
import type { Account } from "./account.ts";
import { FRONTS, type Service } from "./service.ts";

/** Says how the list of all customers at an instant differs from the books, if it does. */
export async function auditList(
  service: Service,
  accounts: Account[],
  at: number,
): Promise<string | undefined> {
  const listed: KeyUsage[] = [];
  let cursor: string | null = null;
  do {
    const page: ListUsageAnswer = await service.call(FRONTS[0], "list-usage", {
      policy: "quota",
      at,
      cursor,
    });
    listed.push(...page.keys);
    cursor = page.cursor;
  } while (cursor !== null);

  for (const { key, month, invoices } of accounts) {
    const booked = [month, ...invoices]
      .filter(({ startsAtMs, endsAtMs, used }) => startsAtMs <= at && at < endsAtMs && used > 0)
      .map((window) => ({ key, ...window }));
    const own = listed.filter((entry) => entry.key === key);
    if (!isDeepStrictEqual(own, booked))
      return `${key} at ${at}: the list has ${JSON.stringify(own)}, and the ledger ${JSON.stringify(booked)}`;
  }
  return undefined;
}
