import { formatCount } from "../wording.ts";

/** Control characters, invisible formatting such as the bidi overrides, line separators and lone surrogates. */
const NOT_TEXT = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Cs}]/gu;

/**
 * Makes text from a log or a server safe to print as part of one line. Whatever a terminal would act on is written as
 * an escape, so the text cannot move the cursor, change colours, reverse its neighbours or pose as another line.
 */
export function plainText(text: string): string {
  return text.replace(NOT_TEXT, (character) => {
    const digits = (character.codePointAt(0) as number).toString(16);
    return digits.length <= 2 ? `\\x${digits.padStart(2, "0")}` : `\\u{${digits}}`;
  });
}

/** Like `plainText`, for a message whose line breaks are meant. */
export function plainLines(text: string): string {
  return text.split("\n").map(plainText).join("\n");
}

/** JSON that reads back exactly, and is as safe to print as `plainText`. */
export function jsonText(value: unknown): string {
  const escapeUnit = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, 2).replace(NOT_TEXT, (character) =>
    character === "\n" ? character : character.split("").map(escapeUnit).join(""),
  );
}

export type Cell = string | number;

const FIGURE = /^([<>~$]?[\d,]+(\.\d+)?%?|-|)$/;

/**
 * Lays rows out in aligned columns, with each cell as `plainText`. Numbers get thousands separators. A column of figures
 * is set flush right, and its first cell may be a heading.
 */
export function table(rows: Cell[][], indent = ""): string {
  const texts = rows.map((row) =>
    row.map((cell) => (typeof cell === "number" ? formatCount(cell) : plainText(cell))),
  );
  const columnCount = texts.reduce((most, row) => Math.max(most, row.length), 0);
  const columns = Array.from({ length: columnCount }, (_, index) => {
    const cells = texts.map((row) => row[index] ?? "");
    const body = cells.length > 1 ? cells.slice(1) : cells;
    return {
      width: cells.reduce((most, cell) => Math.max(most, cell.length), 0),
      isFigures: body.some(Boolean) && body.every((cell) => FIGURE.test(cell)),
    };
  });
  const layOut = (row: string[]) =>
    columns.map(({ width, isFigures }, index) =>
      (row[index] ?? "")[isFigures ? "padStart" : "padEnd"](width),
    );
  return texts.map((row) => (indent + layOut(row).join("  ")).trimEnd()).join("\n");
}
