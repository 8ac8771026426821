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

/** For a mistake that the user can mend, where a stack trace would only hide the message. */
export async function orExit<Result>(attempt: () => Result | Promise<Result>, usage = ""): Promise<Result> {
  try {
    return await attempt();
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${usage}`.trim());
    process.exit(2);
  }
}
