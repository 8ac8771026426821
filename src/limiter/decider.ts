import type { Command, Grant, KeyObjectProtocol, Op, Reply, Verdict } from "../engine/protocol.ts";
import { type Failure, unwrap, WeirError } from "../error.ts";
import { logOutage } from "../log.ts";
import { type Check, isGranted, type Ruling, toClaim, toDecision } from "./check.ts";
import { Fallback } from "./fallback.ts";
import { type Namespace, stubOf } from "./namespace.ts";
import { RefusalCache } from "./refusal-cache.ts";
import { SharedCalls } from "./shared-calls.ts";

export interface DeciderSettings {
  timeoutMs: number;
  jurisdiction?: string;
}

/** What an isolate keeps about a namespace, however many limiters are made for it. */
interface Memory {
  calls: SharedCalls<Command, Reply | Failure>;
  refusals: RefusalCache;
  fallback: Fallback;
}

const memories = new WeakMap<Namespace, Map<string | undefined, Memory>>();

function memoryOf(namespace: Namespace, jurisdiction: string | undefined): Memory {
  const byJurisdiction = memories.get(namespace) ?? new Map<string | undefined, Memory>();
  const memory = byJurisdiction.get(jurisdiction) ?? {
    calls: new SharedCalls(async (key, commands) => {
      const object = stubOf<KeyObjectProtocol>(namespace, key, jurisdiction);
      return JSON.parse(await object.run(JSON.stringify(commands)));
    }),
    refusals: new RefusalCache(),
    fallback: new Fallback(),
  };
  memories.set(namespace, byJurisdiction.set(jurisdiction, memory));
  return memory;
}

/** The Worker's side of the talk with one key's object at a time. */
export class Decider {
  readonly #memory: Memory;
  readonly #timeoutMs: number;

  constructor(namespace: Namespace, { timeoutMs, jurisdiction }: DeciderSettings) {
    this.#memory = memoryOf(namespace, jurisdiction);
    this.#timeoutMs = timeoutMs;
  }

  /** A recent refusal of these very checks, if there is one. */
  recall<C extends Check>(key: string, checks: C[]): Ruling<C>[] | undefined {
    return this.#memory.refusals
      .find(key, checks, Date.now())
      ?.map((decision, index) => ({ check: checks[index] as C, decision }));
  }

  /** Decides one key's checks together, always within the deadline. `undoable` rulings can be released. */
  async decide<C extends Check>(
    key: string,
    checks: C[],
    mode: "final" | "undoable" | "peek",
  ): Promise<Ruling<C>[]> {
    const { calls, refusals, fallback } = this.#memory;
    const isPeek = mode === "peek";
    const recalled = isPeek ? undefined : this.recall(key, checks);
    if (recalled) return recalled;

    const claims = checks.map(toClaim);
    const command: Command = {
      op: "check",
      claims,
      peek: isPeek || undefined,
      wantTickets: mode === "undoable" || undefined,
    };
    const slate = refusals.slateOf(key);
    const askedAtMs = Date.now();
    let reply: Reply | Failure;
    try {
      reply = await calls.send(key, command, this.#timeoutMs);
    } catch (error) {
      logOutage("degraded", error, { policies: claims.map(({ policy }) => policy) });
      return fallback.decide(key, checks, (error as { overloaded?: boolean }).overloaded === true, isPeek);
    }

    const { verdicts } = unwrap(reply) as Reply<"check">;
    const rulings = checks.map((check, index) => {
      const verdict = verdicts[index] as Verdict;
      return {
        check,
        decision: toDecision(check, verdict),
        ticket: verdict.ticket,
        isPending: verdict.pending,
      };
    });
    if (isPeek) return rulings;
    if (isGranted(rulings)) refusals.drop(key);
    else
      refusals.remember(
        slate,
        checks,
        rulings.map(({ decision }) => decision),
        askedAtMs,
        Date.now(),
      );
    return rulings;
  }

  /**
   * Hands in the tickets of one key's grants: gives back `refundOf` each, and makes the rest final. Decisions
   * are updated to say what then remains. It never throws, as permits that stay spent only admit less.
   */
  async release<C extends Check>(
    key: string,
    rulings: Ruling<C>[],
    refundOf: (check: C) => number,
  ): Promise<void> {
    const refunds: { ruling: Ruling; ticket: Grant }[] = [];
    const keep: Grant[] = [];
    for (const ruling of rulings) {
      const { check, ticket, decision } = ruling;
      if (!ticket) continue;
      const permits = refundOf(check);
      if (decision.degraded) this.#memory.fallback.refund(key, [{ ...ticket, permits }]);
      else if (permits > 0 || check.id !== undefined)
        refunds.push({ ruling, ticket: { ...ticket, permits } });
      else if (check.provisional && check.policy.blockForMs) keep.push(ticket);
    }
    if (refunds.length + keep.length === 0) return;
    try {
      const { standings } = await this.send(key, {
        op: "release",
        refund: refunds.map(({ ticket }) => ticket),
        keep,
      });
      for (const [index, { ruling }] of refunds.entries()) Object.assign(ruling.decision, standings[index]);
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
    }
  }

  /** Any command but a check. These have no fallback, so an object that fails is an error. */
  async send<O extends Exclude<Op, "check">>(
    key: string,
    command: Command<O> & { op: O },
  ): Promise<Reply<O>> {
    const { calls, refusals } = this.#memory;
    const reply = await calls.send(key, command as Command, this.#timeoutMs).catch((cause) => {
      logOutage("object-failed", cause, { op: command.op });
      return {
        error: {
          status: 503,
          detail: "the key's object did not answer; this may or may not have taken effect",
        },
      };
    });
    if (command.op !== "getRate" && command.op !== "inspect") refusals.drop(key);
    return unwrap(reply) as Reply<O>;
  }
}
