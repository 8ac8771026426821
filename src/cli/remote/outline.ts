import * as v from "valibot";
import { statedRate } from "../../config/rate.ts";
import { isTable, type Table } from "../../config/values.ts";
import { formatCount } from "../../wording.ts";
import { formatRate, formatSpan, formatTime } from "../format.ts";
import { plainText, table } from "../terminal.ts";

/** A table that is wider than this wraps in most terminals, and is then harder to read than a list. */
const MAX_TABLE_COLUMNS = 120;

/** Lays out any answer: a line for each plain field, and then a table for each list of objects. */
export function formatOutline(answer: object): string {
  const fields = Object.entries(answer).filter(([name]) => name !== "warning");
  const lines = fields.filter(([, value]) => !isListOfTables(value));
  const lists = fields.filter(([, value]) => isListOfTables(value));
  return [
    lines.map(([name, value]) => plainText(`${headingOf(name)}: ${formatValue(name, value)}`)).join("\n"),
    ...lists.map(([name, items]) => `${headingOf(name)}:\n${formatList(items)}`),
    "warning" in answer && plainText(`Warning: ${answer.warning}`),
  ]
    .filter(Boolean)
    .join("\n\n");
}

const isListOfTables = (value: unknown) => Array.isArray(value) && value.length > 0 && value.every(isTable);

/** "endsAtMs" becomes "ends", since the value is shown with its unit. */
const wordsOf = (name: string) =>
  name.replace(/(At)?Ms$/, "").replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);

const headingOf = (name: string) => wordsOf(name).replace(/^./, (initial) => initial.toUpperCase());

function formatList(items: Table[]): string {
  const names = [...new Set(items.flatMap(Object.keys))];
  const rows = items.map((item) => names.map((name) => (name in item ? formatValue(name, item[name]) : "")));
  const text = table([names.map(headingOf), ...rows], "  ");
  if (text.split("\n").every((line) => line.length <= MAX_TABLE_COLUMNS)) return text;
  const linesOf = (item: Table) =>
    Object.entries(item).map(([name, value]) =>
      plainText(`  ${headingOf(name)}: ${formatValue(name, value)}`),
    );
  return items.map((item) => linesOf(item).join("\n")).join("\n\n");
}

function formatValue(name: string, value: unknown): string {
  if (name.endsWith("AtMs")) return typeof value === "number" ? formatEnd(value) : "never";
  if (typeof value === "number") return name.endsWith("Ms") ? formatSpan(value) : formatNumber(name, value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  // A block that names no policy holds under all of them.
  if (value === null) return name === "policy" ? "all" : "none";
  if (Array.isArray(value)) return value.map((item) => formatValue(name, item)).join(", ") || "none";
  if (v.is(statedRate, value)) return formatRate(value);
  if (!isTable(value)) return String(value);
  const parts = Object.entries(value).map(
    ([part, inner]) => `${isOwnName(name) ? part : wordsOf(part)}: ${formatValue(part, inner)}`,
  );
  return `(${parts.join("; ")})`;
}

/** The names in these tables are the user's, so they are not taken apart into words. */
const isOwnName = (name: string) => ["plans", "header", "cookie", "query"].includes(name);

/** A network's number is a name and not an amount. */
const formatNumber = (name: string, value: number) => (name === "asn" ? String(value) : formatCount(value));

function formatEnd(atMs: number): string {
  return atMs > Date.now() ? `${formatTime(atMs)}, in ${formatSpan(atMs - Date.now())}` : formatTime(atMs);
}
