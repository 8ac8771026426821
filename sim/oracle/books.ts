import type { History } from "../history.ts";
import type { Call, Customer, Plan, Spend, TopUp } from "../notes.ts";

const LONGEST_RUN_MS = 200_000;

/** Something happened at an unknown moment from `fromMs` to `toMs`. */
export interface Span {
  fromMs: number;
  toMs: number;
}

/** Permits that one id was charged, or may have been. */
interface Entry extends Span {
  permits: number;
  isSure: boolean;
  /** A grant had to fit, whereas a charge or a settlement may go into debt. */
  grant?: Spend;
  /** A settlement counts in the window of its check. */
  countsIn?: Span;
  refund?: Span & { permits: number; isSure: boolean };
}

export const sum = <Item>(items: Item[], amountOf: (item: Item) => number) =>
  items.reduce((total, item) => total + amountOf(item), 0);

/** The least and the most that a customer's figures can be, given what was asked and answered. */
export class Books {
  readonly #customer: Customer;
  readonly #history: History;
  readonly #entries: Entry[];

  constructor(customer: Customer, history: History) {
    this.#customer = customer;
    this.#history = history;
    this.#entries = customer.spends.flatMap((spend) => this.#entriesOf(spend));
  }

  /** When the tries of one id took effect. The first one that is answered and `isDone` removes the doubt. */
  effectOf<Answer>(tries: Call<Answer>[], isDone = (_answer: Answer) => true): Span & { isSure: boolean } {
    const fromMs = Math.min(...tries.map(({ startMs }) => startMs));
    const doneMs = Math.min(
      ...tries.flatMap(({ answer, endMs }) => (answer && isDone(answer) && endMs) || []),
    );
    const lastMs = Math.max(...tries.map(({ startMs }) => startMs)) + this.#history.longestCallMs;
    return { fromMs, toMs: Math.min(doneMs, Math.max(lastMs, fromMs)), isSure: doneMs < Infinity };
  }

  /** The numbers of the first and the last window that an object's clock may have shown in a span. */
  windowsOf({ fromMs, toMs }: Span): [first: number, last: number] {
    const { startMs, lengthMs } = this.#customer.window;
    const { skewMs } = this.#history;
    return [
      Math.floor((fromMs - skewMs - startMs) / lengthMs),
      Math.floor((toMs + skewMs - startMs) / lengthMs),
    ];
  }

  /** The limits that may have applied in a span, to a call that names `plan`. */
  limitsIn({ fromMs, toMs }: Span, plan: Plan = "free"): number[] {
    const { planChanges: changes, limits } = this.#customer;
    const skewMs = 2 * this.#history.skewMs;

    const isReplaced = (afterMs: number) =>
      changes.some(({ startMs, endMs = Infinity }) => startMs > afterMs && endMs < fromMs);
    const plans = isReplaced(-Infinity) ? [] : [plan];
    for (const change of changes) {
      const effect = this.effectOf([change]);
      if (effect.fromMs > toMs || isReplaced(effect.toMs)) continue;
      if (effect.toMs + change.durationMs + skewMs >= fromMs || !change.plan) plans.push(change.plan ?? plan);
      // When a plan ends or is cleared, one with no end may come back.
      if (!change.plan || effect.fromMs + change.durationMs - skewMs <= toMs)
        plans.push(plan, ...changes.flatMap((one) => (one.durationMs === Infinity && one.plan) || []));
    }
    return plans.map((name) => limits[name]);
  }

  leastUsed(window: number, { fromMs, toMs }: Span): number {
    return sum(
      this.#surelyIn(window).filter((entry) => entry.toMs < fromMs),
      ({ permits, refund }) => permits - (refund && refund.fromMs <= toMs ? refund.permits : 0),
    );
  }

  mostUsed(window: number, { fromMs, toMs }: Span): number {
    const spent = sum(
      this.#perhapsIn(window, toMs),
      ({ permits, refund }) => permits - (refund?.isSure && refund.toMs < fromMs ? refund.permits : 0),
    );
    return spent + this.#creditLostBy(toMs);
  }

  /** What checks were granted beyond their windows' limits before `beforeMs`, which only top-ups can have paid for. */
  leastDrawn(beforeMs: number): number {
    const { spends, planChanges, limits } = this.#customer;
    // An upgrade gives top-ups back what its limit has room for.
    const limit = limits[[...spends, ...planChanges].some(({ plan }) => plan === "pro") ? "pro" : "free"];
    return sum(this.#windows, (window) => {
      const grants = this.#surelyIn(window).filter(({ grant, toMs }) => grant && toMs < beforeMs);

      return Math.max(0, sum(grants, ({ permits, refund }) => permits - (refund?.permits ?? 0)) - limit);
    });
  }

  /** Top-ups are spent only once a window's own permits are gone, of which there are at least the free plan's. */
  mostDrawn(byMs: number): number {
    const own = this.#customer.limits.free - this.#creditLostBy(byMs);
    return sum(this.#windows, (window) =>
      Math.max(0, sum(this.#perhapsIn(window, byMs), ({ permits }) => permits) - Math.max(0, own)),
    );
  }

  /** The least that is left of the top-ups, or of some of them. */
  leastBalance({ fromMs, toMs }: Span, topUps = this.#customer.topUps): number {
    const isThere = ({ tries, durationMs }: TopUp) => {
      const added = this.effectOf(tries);
      return (
        added.isSure && added.toMs < fromMs && added.fromMs + durationMs - 2 * this.#history.skewMs > toMs
      );
    };
    return Math.max(0, sum(topUps.filter(isThere), ({ permits }) => permits) - this.mostDrawn(toMs));
  }

  mostBalance({ fromMs, toMs }: Span): number {
    const bought = this.#customer.topUps.filter(({ tries }) => this.effectOf(tries).fromMs <= toMs);
    const unended = bought.filter(
      ({ tries, durationMs }) => this.effectOf(tries).toMs + durationMs + 2 * this.#history.skewMs >= fromMs,
    );
    const permitsOf = ({ permits }: TopUp) => permits;
    return Math.min(sum(unended, permitsOf), sum(bought, permitsOf) - this.leastDrawn(fromMs));
  }

  #entriesOf(spend: Spend): Entry[] {
    const { op, cost, tries, settlement } = spend;
    if (op === "peek" || tries.every(({ answer }) => answer?.allowed === false)) return [];
    const effect = this.effectOf(tries, ({ allowed }) => allowed);
    // An isolate keeps a charge or a settlement that failed, and sends it when it can.
    const deferred = (span: typeof effect) =>
      span.isSure ? span : { ...span, toMs: span.toMs + LONGEST_RUN_MS };
    const entry: Entry = {
      ...(op === "charge" ? deferred(effect) : effect),
      permits: cost,
      grant: op === "check" ? spend : undefined,
    };
    if (!settlement || settlement.cost === cost) return [entry];
    const correction = {
      ...deferred(this.effectOf(settlement.tries)),
      permits: Math.abs(settlement.cost - cost),
    };
    return settlement.cost > cost
      ? [entry, { ...correction, countsIn: effect }]
      : [{ ...entry, refund: correction }];
  }

  get #windows(): number[] {
    const numbers = new Set<number>();
    for (const [first, last] of this.#entries.map((entry) => this.windowsOf(entry.countsIn ?? entry)))
      for (let window = first; window <= last; window++) numbers.add(window);
    return [...numbers];
  }

  #surelyIn(window: number): Entry[] {
    return this.#entries.filter(
      (entry) => entry.isSure && this.windowsOf(entry.countsIn ?? entry).every((one) => one === window),
    );
  }

  #perhapsIn(window: number, byMs: number): Entry[] {
    return this.#entries.filter((entry) => {
      const [first, last] = this.windowsOf(entry.countsIn ?? entry);
      return entry.fromMs <= byMs && first <= window && window <= last;
    });
  }

  /** Each crash may cost a tenth of the limit, unless checks have ids or the window is over a minute long. */
  #creditLostBy(byMs: number): number {
    const { key, hasIds, limits, window } = this.#customer;
    const crashes = this.#history.faults.filter(
      (fault) => fault.key === key && fault.isCrash && fault.atMs <= byMs,
    );
    return hasIds || window.lengthMs > 60_000 ? 0 : crashes.length * Math.floor(limits.pro / 10);
  }
}
