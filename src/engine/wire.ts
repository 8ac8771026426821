import type { Command, Replies } from "./protocol.ts";

/*
 * Commands and replies travel as JSON. During a deploy the other side may be of the last release, so the names in that
 * text never change, and this is the only file that knows them.
 *
 * A name is matched with its quotes and its colon. Quotes inside a JSON string are escaped, so no key or id can match.
 */

const COMMAND_NAMES = {
  '"checks":': '"claims":',
  '"wantsGrants":': '"wantTickets":',
  '"leaseUpdates":': '"statements":',
  '"leaseId":': '"tab":',
  '"partial":': '"draft":',
  '"op":"handIn"': '"op":"release"',
  '"op":"updateLeases"': '"op":"reconcile"',
};

const REPLY_NAMES = {
  '"decisions":': '"verdicts":',
  '"grant":': '"ticket":',
  '"figures":': '"standings":',
  '"lent":': '"lease":',
  '"leaseStates":': '"allowances":',
};

function translator(names: Record<string, string>) {
  const replacing = (pairs: [string, string][]) => {
    const byName = new Map(pairs);
    const anyName = new RegExp([...byName.keys()].join("|"), "g");
    return (json: string) => json.replace(anyName, (name) => byName.get(name) as string);
  };
  const pairs = Object.entries(names);
  return { toWire: replacing(pairs), fromWire: replacing(pairs.map(([ours, wire]) => [wire, ours])) };
}

const commandText = translator(COMMAND_NAMES);
const replyText = translator(REPLY_NAMES);

/**
 * An object of the last release would take a period of several months for a window that ends at once, and admit
 * everything. So a command with such a period travels under a name that the object has never heard, and fails there
 * before it stores anything. That release's Workers mark some of their commands in the same way, with "/2".
 */
const SEVERAL_MONTHS = /"periodMs":"\d/;
const OP = /"op":"(\w+)"/;
const MARKED_OP = /"op":"(\w+)\/[23]"/g;

export function encodeCommands(commands: Command[]): string {
  const encoded = commands.map((command) => {
    const json = commandText.toWire(JSON.stringify(command));
    return SEVERAL_MONTHS.test(json) ? json.replace(OP, '"op":"$1/3"') : json;
  });
  return `[${encoded.join()}]`;
}

export const decodeCommands = (json: string): Command[] =>
  JSON.parse(commandText.fromWire(json.replace(MARKED_OP, '"op":"$1"')));

export const encodeReplies = (replies: Replies): string => replyText.toWire(JSON.stringify(replies));

export const decodeReplies = (json: string): Replies => JSON.parse(replyText.fromWire(json));
