import type { KeyUsage } from "./usage.ts";

/** A spreadsheet runs a cell that begins with one of these, even after spaces, unless an apostrophe comes first. */
const FORMULA = /^[\s']*[=+\-@＝＋－＠]|^[\t\r\n]/;

function cellOf(text: string | null | undefined): string {
  return `"${(text && FORMULA.test(text) ? `'${text}` : (text ?? "")).replaceAll('"', '""')}"`;
}

const timeOf = (atMs: number) => new Date(atMs).toISOString();

/** Entries of `listUsage` as CSV, for the command and the dashboard. */
export function usageCsv(entries: KeyUsage[]): string {
  const lines = entries.map(({ key, client, plan, startsAtMs, endsAtMs, limit, used, fromTopUps, overage }) =>
    [
      ...[key, client, plan].map(cellOf),
      timeOf(startsAtMs),
      timeOf(endsAtMs),
      limit,
      used,
      fromTopUps,
      overage,
    ].join(),
  );
  return ["key,client,plan,startsAt,endsAt,limit,used,fromTopUps,overage", ...lines, ""].join("\r\n");
}
