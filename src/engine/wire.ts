import { isBeyondFirstRelease, type Rate } from "../algorithms/rate.ts";
import type { BucketRef, Command, Op } from "./protocol.ts";

/*
 * An object of the first release ignores the fields that it does not know. It would count a billing month as a calendar
 * month, or a plan as its policy's own rate, and so might admit too much. Such a command therefore travels under a name
 * that an old object has never heard, which makes it fail.
 */

const SUFFIX = "/2";

export function encodeCommands(commands: Command[]): string {
  return JSON.stringify(
    commands.map((command) => (isNewKind(command) ? { ...command, op: command.op + SUFFIX } : command)),
  );
}

export function decodeCommands(json: string): Command[] {
  const commands: { op: string }[] = JSON.parse(json);
  for (const command of commands) command.op = command.op.replace(SUFFIX, "") as Op;
  return commands as Command[];
}

function isNewKind(command: Command): boolean {
  if ("claims" in command) return command.claims.some(isNewRef);
  if (command.op === "setRate" && command.draft) {
    const { periodMs, maxHoldMs } = command.draft;
    if (!periodMs || maxHoldMs || isBeyondFirstRelease(command.draft as Rate)) return true;
  }
  return (command.op === "setRate" || command.op === "settle") && isNewRef(command);
}

const isNewRef = ({ rate, plan, anchor }: BucketRef) =>
  Boolean(plan || anchor || (rate && isBeyondFirstRelease(rate)));
