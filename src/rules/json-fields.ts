import { Fields, stepsOf } from "./fields.ts";

const STRING_OR_PUNCTUATION = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],]/g;
const LONG_INTEGER = /^-?\d{16,}$/;

/** Finds every value under a name, which may lead into nested objects. It gives nothing unless the text is JSON. */
export function jsonFields(text: string): ((name: string) => unknown[]) | undefined {
  try {
    // The search below is sound, and takes linear time, only for valid JSON.
    JSON.parse(text);
  } catch {
    return undefined;
  }
  const members = membersOf(text);
  // JSON.parse rounds long integers, which would give two accounts one key.
  return (name) =>
    valuesAt(members, stepsOf(name)).map((json) => (LONG_INTEGER.test(json) ? json : JSON.parse(json)));
}

function valuesAt(members: Fields, steps: string[]): string[] {
  const [first = "", ...rest] = steps;
  const children = rest.length > 0 ? members.valuesOf(first).filter((json) => json.startsWith("{")) : [];
  const nested = children.flatMap((child) => valuesAt(membersOf(child), rest));
  return [...members.valuesOf(steps.join(".")), ...nested];
}

/** An object's members, each with its value as JSON. JSON.parse keeps the last of two with one name, and an origin may keep the first. */
function membersOf(json: string): Fields {
  const members: [string, string][] = [];
  let [depth, start, nameEnd] = [0, 0, 0];
  while (STRING_OR_PUNCTUATION.test(json)) {
    const end = STRING_OR_PUNCTUATION.lastIndex;
    const last = json[end - 1];
    if (last === '"') nameEnd ||= end;
    else if (last === "{" || last === "[") start = ++depth === 1 ? end : start;
    else if (last === "," ? depth === 1 : --depth === 0) {
      if (nameEnd === 0) continue;
      const name = json.slice(json.indexOf('"', start) + 1, nameEnd - 1);
      const value = json.slice(json.indexOf(":", nameEnd) + 1, end - 1).trim();
      members.push([name.includes("\\") ? JSON.parse(`"${name}"`) : name, value]);
      [start, nameEnd] = [end, 0];
    }
  }
  return new Fields(members);
}
