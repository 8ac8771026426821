/**
 * Origins read one request in different ways, and doubt counts against the request. So a condition that tightens a
 * limit applies if it "possibly" holds, under any reading. A condition that exempts from a limit applies only if it
 * "surely" holds, under every reading.
 */
export type Certainty = "possibly" | "surely";

/** What one header, cookie or parameter should be: any of these texts, present (`true`) or absent (`false`). */
export interface Expectation {
  name: string;
  wanted: (string | boolean)[];
}

/** A reading of `null` is one in which the field is absent. */
export function meets({ wanted }: Expectation, readings: (string | null)[], certainty: Certainty): boolean {
  // Some origins ignore letter case and padding, and others do not.
  const spell = (text: string) => (certainty === "possibly" ? text.trim().toLowerCase() : text);
  const isWanted = (reading: string | null) =>
    wanted.some((one) => {
      if (typeof one === "boolean") return one === (reading !== null);
      return reading !== null && matchesWildcards(spell(one), spell(reading));
    });
  return certainty === "possibly" ? readings.some(isWanted) : readings.every(isWanted);
}

/** Each piece between two stars is taken at its first place, so no text can make this backtrack. */
export function matchesWildcards(pattern: string, text: string): boolean {
  const [first = "", ...pieces] = pattern.split("*");
  const last = pieces.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let position = first.length;
  for (const piece of pieces) {
    const found = text.indexOf(piece, position);
    if (found === -1) return false;
    position = found + piece.length;
  }
  return text.length - last.length >= position && text.endsWith(last);
}
