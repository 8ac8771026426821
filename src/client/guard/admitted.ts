import { MAX_PERMITS } from "../../bounds.ts";
import { parse } from "../../config/parse.ts";
import { numberOrText, text, wholeNumber } from "../../config/values.ts";
import { WeirError } from "../../error.ts";
import { show } from "../../invalid.ts";
import type { Decision } from "../../operations/public-types.ts";
import type { Corrections, Estimate } from "./corrections.ts";
import type { Answer } from "./steps.ts";

/**
 * What a handler knows of its request's limits. In Hono it is `c.var.weir`.
 *
 * @example
 * ```ts
 * import type { Admitted } from "edge-weir/client";
 *
 * const remainingOf = ({ decisions }: Admitted) => decisions[0]?.remaining;
 * ```
 */
export interface Admitted {
  /** One for each check. There are none if the request was skipped, or let through by `failOpen`. */
  readonly decisions: Decision[];

  /**
   * Corrects the checks that have `settle: true` to their true cost, or only those of one policy. The first cost that a
   * check is given stands. It may be called after the response has begun, and need not be awaited. A mistake throws at
   * once, and the promise never rejects.
   *
   * @example
   * ```ts
   * const guard = createGuard({ transport: env.WEIR, policy: "tokens", cost: 4000, settle: true });
   * const { refusal, settle } = await guard(request);
   * if (!refusal) await settle(1250);
   * ```
   */
  readonly settle: (cost: number, policy?: string) => Promise<void>;
}

/** Every request has one of these, so it does no work until it is read. */
export class AdmittedBy implements Admitted {
  readonly #answer: Answer | undefined;
  readonly #corrections: Corrections | undefined;
  readonly #earlier: AdmittedBy | undefined;

  /** `earlier` is what another middleware left for the same request, whose checks a handler may settle too. */
  constructor(answer?: Answer, corrections?: Corrections, earlier?: unknown) {
    this.#answer = answer;
    this.#corrections = corrections;
    this.#earlier = earlier instanceof AdmittedBy ? earlier : undefined;
  }

  get decisions(): Decision[] {
    return this.#all.flatMap((one) => one.#ownDecisions);
  }

  get settle(): Admitted["settle"] {
    return (cost, policy) => {
      const trueCost = parse(numberOrText(wholeNumber(0, MAX_PERMITS)), cost, "settle.cost");
      const settling = this.#estimatesOf(policy).map((estimate) => estimate.settle(trueCost));
      return Promise.all(settling).then(() => {});
    };
  }

  #estimatesOf(policy: string | undefined): Estimate[] {
    const name = policy === undefined ? "" : parse(text("a policy's name"), policy, "settle.policy").trim();
    const estimates = this.#all
      .flatMap((one) => one.#corrections?.estimates ?? [])
      .filter((one) => policy === undefined || one.policy.toLowerCase() === name.toLowerCase());
    // A request that was not counted has nothing to settle, and that is no mistake of its handler's.
    const isCounted = this.#all.every((one) => one.#answer?.allowed && one.#ownDecisions.length > 0);
    if (estimates.length > 0 || !isCounted) return estimates;
    const checks = policy === undefined ? "settle: no check" : `settle.policy: no check of ${show(name)}`;
    throw new WeirError(400, `${checks} is an estimate; give one that takes no slot the option settle: true`);
  }

  get #all(): AdmittedBy[] {
    return this.#earlier ? [...this.#earlier.#all, this] : [this];
  }

  get #ownDecisions(): Decision[] {
    if (!this.#answer) return [];
    return "decisions" in this.#answer ? this.#answer.decisions : [this.#answer];
  }
}
