import type { History } from "../history.ts";
import type { Call, Customer, Figures, Spend } from "../notes.ts";
import { Books, type Span, sum } from "./books.ts";
import { STALE_MS } from "./never-less.ts";
import type { Finding } from "./stories.ts";

/** What docs/plans.md promises of one customer's quota. It tells only of the first wrong answer of each kind. */
export function* judgeCustomer(customer: Customer, history: History): Generator<Finding> {
  const books = new Books(customer, history);
  for (const judgeOne of [idsCountOnce, neverMoreThanPaidFor, standingsAreTrue, balancesAreTrue]) {
    const [found] = judgeOne(customer, books);
    if (found) yield { key: customer.key, ...found, events: eventsOf(customer) };
  }
}

type Found = Generator<Pick<Finding, "message" | "atMs">>;

function* idsCountOnce({ topUps, spends }: Customer): Found {
  /** If every try was answered, one of them was the first. Otherwise the first may be among the others. */
  function* once<Answer>(what: string, tries: Call<Answer>[], isFirst: (answer: Answer) => unknown): Found {
    const count = tries.filter(({ answer }) => answer && isFirst(answer)).length;
    if (count > 1 || (count === 0 && tries.every(({ answer }) => answer)))
      yield { message: `the id of a ${what} counted ${count} times`, atMs: tries.at(-1)?.startMs ?? 0 };
  }
  for (const { tries } of topUps) yield* once("top-up", tries, ({ added }) => added);
  for (const { op, tries } of spends)
    if (op === "charge") yield* once(op, tries, ({ replayed }) => !replayed);
}

function* neverMoreThanPaidFor({ topUps, spends }: Customer, books: Books): Found {
  const [drawn, bought] = [books.leastDrawn(Infinity), sum(topUps, ({ permits }) => permits)];
  const atMs = spends.findLast(({ op }) => op === "check")?.tries[0]?.startMs ?? 0;
  if (drawn > bought)
    yield { message: `${drawn} permits were granted beyond the plan, and top-ups were ${bought}`, atMs };
}

function* standingsAreTrue({ spends }: Customer, books: Books): Found {
  for (const spend of spends) {
    for (const { startMs, endMs = 0, answer } of spend.tries) {
      if (!answer) continue;
      const span = { fromMs: startMs - (answer.allowed ? 0 : STALE_MS), toMs: endMs };
      const message = flawOf(spend, answer, span, books);
      if (message) yield { message, atMs: endMs };
    }
  }
}

function flawOf({ op, cost, plan }: Spend, answer: Figures, span: Span, books: Books): string | undefined {
  const { allowed, limit, used, remaining } = answer;
  const limits = books.limitsIn(span, plan);
  if (!limits.includes(limit))
    return `the limit was ${limit}, and the plan in force has ${limits.join(" or ")}`;
  if (op === "check" && !allowed && cost <= remaining)
    return `${cost} were refused with ${remaining} remaining`;

  const [window, last] = books.windowsOf(span);
  if (window !== last) return undefined;
  const [least, most] = [books.leastUsed(window, span), books.mostUsed(window, span)];
  if (used < least || used > most) return `used was ${used}, and the truth is from ${least} to ${most}`;
  const room = Math.max(0, limit - most) + books.leastBalance(span);
  return remaining < room ? `${remaining} remained, although there was room for ${room}` : undefined;
}

function* balancesAreTrue({ inspections, topUps, planChanges }: Customer, books: Books): Found {
  const reports = [...inspections, ...planChanges, ...topUps.flatMap(({ tries }) => tries)];
  for (const { startMs: fromMs, endMs: toMs = 0, answer } of reports) {
    if (!answer) continue;
    const balance = sum(answer.topUps ?? [], ({ permits }) => permits);
    const [least, most] = [books.leastBalance({ fromMs, toMs }), books.mostBalance({ fromMs, toMs })];
    if (balance < least) yield { message: `top-ups were lost: ${balance} are left of ${least}`, atMs: toMs };
    if (balance > most)
      yield { message: `top-ups were invented: ${balance} are left of ${most}`, atMs: toMs };
  }
}

export function eventsOf({ spends, topUps, planChanges, window }: Customer): Finding["events"] {
  const told = <Answer>(what: string, tries: Call<Answer>[], tell = (_answer: Answer) => "done") =>
    tries.map(({ startMs, endMs = 0, answer }): [number, string] => [
      startMs,
      `${what}: ${answer ? `${tell(answer)} after ${endMs - startMs} ms` : "no answer"}`,
    ]);
  const figures = ({ allowed, used, limit, remaining, replayed }: Figures) =>
    `${replayed ? "replayed" : allowed ? "granted" : "refused"}, used ${used} of ${limit}, ${remaining} remain`;
  return [
    [window.startMs, `a window starts, and another every ${window.lengthMs} ms`],
    ...spends.flatMap(({ op, cost, tries, settlement }, index) => [
      ...told(`${op} #${index} of ${cost}`, tries, figures),
      ...told(`settle #${index} at ${settlement?.cost}`, settlement?.tries ?? []),
    ]),
    ...topUps.flatMap(({ permits, durationMs, tries }, index) =>
      told(`top-up #${index} of ${permits} for ${durationMs} ms`, tries, ({ added }) =>
        added ? "added" : "known",
      ),
    ),
    ...planChanges.flatMap((change) => told(`plan ${change.plan} for ${change.durationMs} ms`, [change])),
  ];
}
