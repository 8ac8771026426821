import {
  block,
  inspect,
  lift,
  overridesOf,
  pause,
  reset,
  setPlan,
  setRate,
  topUp,
  unblock,
} from "./admin.ts";
import { isForgettable } from "./bucket.ts";
import { postpone } from "./checks.ts";
import { charge, handIn, settle, tendSlot } from "./corrections.ts";
import type { Key } from "./key.ts";
import { checkWithLeases } from "./leases.ts";
import { ANYTHING, type BucketRef, type Command, Doubt, Rejection, type Reply } from "./terms.ts";

type Operation = (key: Key, command: never, heard: Reply) => object;

const CHANGES: Record<string, Operation> = { pause, topUp, setPlan, setRate, block, unblock, lift, reset };
const READS: Record<string, Operation> = {
  inspect,
  getOverrides: overridesOf,
  getRate: (key, ref: BucketRef) => ({ rate: key.rateInForce(ref) ?? null }),
};
const OPERATIONS: Record<string, Operation> = {
  ...CHANGES,
  ...READS,
  check: checkWithLeases,
  updateLeases: checkWithLeases,
  postpone: (key, command, { decisions }) => postpone(key, command, decisions),
  handIn,
  settle,
  charge,
  endSlot: tendSlot,
  renewSlot: tendSlot,
};

export const isChange = ({ op }: Command) => op in CHANGES;
export const isRead = ({ op, peek }: Command) => op in READS || op === "listFiled" || peek === true;

/** Carries out a command, and returns what must be answered. It throws a `Doubt` if that cannot be known. */
export function expectedReply(key: Key, command: Command, nowMs: number, heard: Reply): object {
  const operation = OPERATIONS[command.op];
  if (!operation) throw new Doubt("an operation of the directory");
  if (nowMs < key.nowMs) throw new Doubt("the clock stepped back");
  key.advance(nowMs);
  try {
    const named = inLowerCase(command) as Record<string, BucketRef[] | undefined>;
    for (const ref of named.checks ?? named.leaseUpdates ?? named.policies ?? [named as unknown as BucketRef])
      key.repayUnder(ref);
    const reply = operation(key, named as never, heard);
    key.repayTopUps();
    return { error: undefined, ...reply };
  } catch (error) {
    if (error instanceof Rejection) return { error: { status: error.status } };
    throw error;
  }
}

/** The alarm and an admin's change drop the buckets that are full, and with them the memory of their leases. */
export function tidy(key: Key, nowMs: number): void {
  if (nowMs < key.nowMs) throw new Doubt("the clock stepped back");
  key.advance(nowMs);
  key.forget((bucket) => isForgettable(bucket, nowMs));
}

function inLowerCase(command: object): object {
  const named: Record<string, unknown> = { ...command };
  if (typeof named.policy === "string") named.policy = named.policy.toLowerCase();
  for (const list of ["checks", "leaseUpdates", "policies"])
    if (named[list]) named[list] = (named[list] as object[]).map(inLowerCase);
  return named;
}

/** Answers list these in no promised order. */
const UNORDERED = new Set(["buckets", "rates", "blocks", "pauses", "topUps", "bans", "changes"]);

/** Says where an answer first differs from the expected one. A field that the model leaves out may be anything. */
export function differenceOf(expected: unknown, heard: unknown, field = ""): string | undefined {
  const isAlike =
    field === "policy" ? String(expected).toLowerCase() === String(heard).toLowerCase() : expected === heard;
  if (isAlike || expected === ANYTHING) return undefined;
  const differs = () => `${field} was ${JSON.stringify(heard)}, and should be ${JSON.stringify(expected)}`;
  if (typeof expected !== "object" || typeof heard !== "object" || !expected || !heard) return differs();
  if (Array.isArray(expected) && expected.length !== (heard as unknown[]).length) return differs();
  const [own, other] = [expected, heard].map((value) =>
    UNORDERED.has(field) ? inOrder(value as never) : value,
  );
  const fields = Object.keys(field === "rate" ? { ...own, ...other } : (own as object));
  for (const name of fields) {
    const difference = differenceOf(
      own?.[name as never],
      other?.[name as never],
      Array.isArray(own) ? "it" : name,
    );
    if (difference)
      return Array.isArray(own) && own.length > 1 ? `of ${field}[${name}], ${difference}` : difference;
  }
  return undefined;
}

function inOrder(entries: Record<string, unknown>[]): object {
  const nameOf = ({ policy, client, lockout, address }: Record<string, unknown>) =>
    `${policy} ${client} ${lockout} ${address}`.toLowerCase();
  return entries.toSorted((a, b) => nameOf(a).localeCompare(nameOf(b)));
}
