/** The choices that were named on the command line, in any letter case, with commas or by repeating the option. */
export function choose<Choice extends string>(
  option: string,
  given: string[],
  choices: readonly Choice[],
): Choice[] {
  const names = given.flatMap((list) => list.toLowerCase().match(/[^\s,]+/g) ?? [""]);
  const unknown = names.find((name) => !choices.includes(name as Choice));
  if (unknown !== undefined)
    throw new Error(`--${option}: expected any of ${choices.join(", ")}, got "${unknown}"`);
  return choices.filter((choice) => names.includes(choice));
}

export function count(option: string, text: string): number {
  const value = Number(text);
  if (Number.isInteger(value) && value >= 1 && value <= 100) return value;
  throw new Error(`--${option}: expected a whole number from 1 to 100, got "${text}"`);
}

/** For a mistake that the user can mend, where a stack trace would only hide the message. */
export async function orExit<Result>(attempt: () => Result | Promise<Result>, usage = ""): Promise<Result> {
  try {
    return await attempt();
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${usage}`.trim());
    process.exit(2);
  }
}
