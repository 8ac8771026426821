import type { Command, Replies } from "./protocol.ts";

/*
 * Commands and replies travel as JSON. During a deploy the other side may be of the last release, so the names in that
 * text never change, and this is the only file that knows them.
 */

// biome-ignore lint/suspicious/noExplicitAny: protocol.ts has the types, and this file only renames fields.
type Message = Record<string, any>;

const WIRE_OPS: Record<string, string> = { handIn: "release", updateLeases: "reconcile" };
const OUR_OPS: Record<string, string> = { release: "handIn", reconcile: "updateLeases" };

/**
 * An object of the last release would take a period of several months for a window that ends at once, and admit
 * everything. So a command with such a period travels under a name that the object has never heard, and fails there
 * before it stores anything. That release's Workers mark some of their commands in the same way, with "/2".
 * Quotes inside a JSON string are escaped, so no key or id can match this.
 */
const SEVERAL_MONTHS = /"periodMs":"\d/;

function opFromWire(marked: string): string {
  const op = marked.replace(/\/[23]$/, "");
  return OUR_OPS[op] ?? op;
}

export function encodeCommands(commands: Command[]): string {
  const sent = commands.map(({ op, checks, wantsGrants, leaseUpdates, partial, ...rest }: Message) => ({
    op: WIRE_OPS[op] ?? op,
    claims: checks,
    wantTickets: wantsGrants,
    statements: leaseUpdates?.map(({ leaseId, ...update }: Message) => ({ tab: leaseId, ...update })),
    draft: partial,
    ...rest,
  }));
  const json = JSON.stringify(sent);
  if (!SEVERAL_MONTHS.test(json)) return json;
  for (const command of sent) if (SEVERAL_MONTHS.test(JSON.stringify(command))) command.op += "/3";
  return JSON.stringify(sent);
}

export const decodeCommands = (json: string): Command[] =>
  JSON.parse(json).map(({ op, claims, wantTickets, statements, draft, ...rest }: Message) => ({
    op: opFromWire(op),
    checks: claims,
    wantsGrants: wantTickets,
    leaseUpdates: statements?.map(({ tab, ...update }: Message) => ({ leaseId: tab, ...update })),
    partial: draft,
    ...rest,
  }));

export const encodeReplies = (replies: Replies): string =>
  JSON.stringify(
    replies.map(({ decisions, figures, leaseStates, ...rest }: Message) => ({
      verdicts: decisions?.map((one: Message) => ({ ...one, grant: undefined, ticket: one.grant })),
      standings: figures,
      allowances: leaseStates?.map(({ lent, ...state }: Message) => ({ lease: lent, ...state })),
      ...rest,
    })),
  );

/** Some replies are handed on to callers as they are, so none gains a field that it did not have. */
export const decodeReplies = (json: string): Replies =>
  JSON.parse(json).map(({ verdicts, standings, allowances, ...reply }: Message) => {
    if (verdicts)
      reply.decisions = verdicts.map(({ ticket, ...one }: Message) => Object.assign(one, { grant: ticket }));
    if (standings) reply.figures = standings;
    if (allowances)
      reply.leaseStates = allowances.map(({ lease, ...one }: Message) => ({ lent: lease, ...one }));
    return reply;
  });
