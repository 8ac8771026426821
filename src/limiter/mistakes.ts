import type { PolicyTable } from "../config/policy.ts";
import type { Overrides } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { show } from "../invalid.ts";
import { isBlank } from "../operations/key-report.ts";
import type { Handlers } from "../operations/serve.ts";
import type { Policy } from "../rules/policy.ts";
import type { Rule } from "../rules/rule.ts";
import type { GuessKeys } from "../rules/suggest-keys.ts";
import { ask, type Context } from "./backend.ts";

/*
 * Any text may be a key or a policy's name, so a change with a mistake in it would be made, and affect nobody. The mistakes
 * that can be told from what is meant are refused here, before anything is stored or logged.
 */

const KEY_CHANGES = [
  "block",
  "unblock",
  "reset",
  "setRate",
  "setPlan",
  "topUp",
  "revokeTopUp",
  "pause",
] as const;
type KeyChange = (typeof KEY_CHANGES)[number];

interface Request {
  key: string;
  policy?: string | Policy;
  rate?: unknown;
  plan?: unknown;
  anchor?: unknown;
}

export interface AdminParts extends Context {
  policies: PolicyTable;
  rules: Rule[];
  guessKeys: GuessKeys;
}

/** The same handlers, with a look for mistakes before each change to a key. */
export function catchingMistakes<All extends Handlers<KeyChange>>(handlers: All, parts: AdminParts): All {
  const careful = KEY_CHANGES.map((method) => [
    method,
    async (request: Request) => {
      await requireMeantPolicy(request, parts);
      const doubt = await requireMeantKey(method, request, parts);
      return withWarnings(await handlers[method](request as never), doubt);
    },
  ]);
  return { ...handlers, ...Object.fromEntries(careful) };
}

export function withWarnings<Answer extends { warning?: string }>(
  answer: Answer,
  ...more: (string | false | null | undefined)[]
): Answer {
  const warning = [answer.warning, ...more].filter(Boolean).join(" ");
  return warning ? { ...answer, warning } : answer;
}

async function requireMeantPolicy(
  { key, policy }: Request,
  { backend, policies }: AdminParts,
): Promise<void> {
  if (typeof policy !== "string") return;
  const nearMiss = nearMissOf(policy, policies);
  if (nearMiss && !hasPolicy(await ask(backend, key, { op: "inspect" }), policy)) throw nearMiss;
}

/** The error for a name that is one typo from a configured one. */
export function nearMissOf(name: string, policies: PolicyTable): WeirError | undefined {
  if (policies.find(name)) return undefined;
  const meant = policies.all.find((policy) => isOneTypoApart(name.toLowerCase(), policy.name.toLowerCase()));
  const cause = `${show(name)} is neither configured nor in use here; did you mean ${show(meant?.name)}?`;
  return meant && new WeirError(404, `policy: ${cause}`);
}

/** A typo drops, adds or replaces one character, or swaps two. Names that differ in a digit are a series, and no typo. */
function isOneTypoApart(typed: string, name: string): boolean {
  const [a, b] = [[...typed], [...name]];
  while (a.length > 0 && a[0] === b[0]) for (const rest of [a, b]) rest.shift();
  while (a.length > 0 && a.at(-1) === b.at(-1)) for (const rest of [a, b]) rest.pop();
  if (name.length < 3 || /^\d+$/.test([...a, ...b].join(""))) return false;
  return (a.length <= 1 && b.length <= 1) || (a.length === 2 && a.join("") === b.toReversed().join(""));
}

type UnderPolicies = Partial<Record<"buckets" | "pauses", { policy: string }[]>> & Overrides;

export function hasPolicy(state: UnderPolicies, name: string): boolean {
  const { buckets = [], rates, blocks, topUps = [], pauses = [] } = state;
  const entries = [...buckets, ...rates, ...blocks, ...topUps, ...pauses];
  return entries.some(({ policy }) => policy?.toLowerCase() === name.toLowerCase());
}

/**
 * Refuses text that has no usage of its own and stands for a key in use, as a raw token stands for its hash. The text may
 * be a secret, so the error does not quote it. Returns a warning if it may stand for a key that nobody has used yet.
 */
async function requireMeantKey(method: KeyChange, request: Request, parts: AdminParts) {
  const { backend, policies, guessKeys } = parts;
  const configured = typeof request.policy === "string" ? policies.find(request.policy) : undefined;
  // A policy that is not configured has keys of its callers' own.
  if (request.policy && !configured) return undefined;
  const guess = await guessKeys(request.key, ({ name, plans, rate }) =>
    method === "setPlan"
      ? Boolean(plans) || rate?.algorithm === "fixed-window"
      : name === (configured?.name ?? name),
  );
  const suggestions = guess.suggestions.filter(({ key }) => key !== request.key);
  if (suggestions.length === 0) return undefined;

  const inspect = async (key: string) => ({ key, ...(await ask(backend, key, { op: "inspect" })) });
  const whole = suggestions.filter(({ needs }) => !needs).map(({ key }) => inspect(key));
  const [own, ...others] = await Promise.all([inspect(request.key), ...whole]);
  if (own.buckets.length > 0) return undefined;
  const meant = others.filter((other) => !isBlank(other)).map(({ key }) => key);
  // What an earlier mistake has stored can still be taken away.
  const isCleaningUp = isRemoval(method, request) && !isBlank(own);
  if (meant.length > 0 && !isCleaningUp) {
    const cause = `this text has no usage, and stands for the key ${meant.join(" or ")}, which is in use`;
    throw new WeirError(400, `key: ${cause}. Nothing was changed; pass that key`);
  }
  return guess.secretWarning ?? guess.spellingWarning;
}

const isRemoval = (method: KeyChange, { rate, plan, anchor }: Request) =>
  method === "unblock" ||
  method === "reset" ||
  method === "revokeTopUp" ||
  [rate, plan, anchor].includes(null);
