import type { Command, Op } from "./protocol.ts";

/*
 * An object of the last release would take a period of several months for a window that ends at once, and admit
 * everything. So a command with such a period anywhere in it travels under a name that the object has never heard, and
 * fails there before it stores anything. That release's Workers mark some of their commands in the same way, with "/2".
 */

/** A string in JSON has its quotes escaped, so no key or id can match this. */
const SEVERAL_MONTHS = /"periodMs":"\d/;

export function encodeCommands(commands: Command[]): string {
  const encoded = commands.map((command) => {
    const json = JSON.stringify(command);
    return SEVERAL_MONTHS.test(json) ? JSON.stringify({ ...command, op: `${command.op}/3` }) : json;
  });
  return `[${encoded.join()}]`;
}

export function decodeCommands(json: string): Command[] {
  const commands: { op: string }[] = JSON.parse(json);
  for (const command of commands) command.op = command.op.replace(/\/[23]$/, "") as Op;
  return commands as Command[];
}
