import { Fields, stepsOf } from "./fields.ts";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^-?\d{16,}$/;

/** Finds every value under a name, which may lead into nested objects. It gives nothing unless the text is JSON. */
export function jsonFields(text: string): ((name: string) => unknown[]) | undefined {
  try {
    // The rewriting below is sound, and takes linear time, only for valid JSON.
    JSON.parse(text);
  } catch {
    return undefined;
  }
  // JSON.parse keeps only the last of two fields with one name, and an origin may keep the first, so the names are
  // numbered to keep them all. JSON.parse also rounds long integers, which would give two accounts one key, so those
  // are quoted.
  let count = 0;
  const lossless = text.replace(STRING_OR_NUMBER, (token, colon) => {
    if (colon) return `"${count++}:${token.slice(1)}`;
    return LONG_INTEGER.test(token) ? `"${token}"` : token;
  });
  const root: unknown = JSON.parse(lossless);
  return (name) => valuesAt(root, stepsOf(name));
}

function valuesAt(node: unknown, steps: string[]): unknown[] {
  if (typeof node !== "object" || node === null || Array.isArray(node)) return [];
  const fields = new Fields(
    Object.entries(node).map(([numbered, value]) => [numbered.slice(numbered.indexOf(":") + 1), value]),
  );
  const [first = "", ...rest] = steps;
  const nested = rest.length > 0 ? fields.valuesOf(first).flatMap((child) => valuesAt(child, rest)) : [];
  return [...fields.valuesOf(steps.join(".")), ...nested];
}
