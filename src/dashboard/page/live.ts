import { computed, effect, signal, untracked } from "@preact/signals";
import type { Client } from "../../client/client.ts";
import { statusOf } from "./answers.ts";

/* How the page keeps up with Weir. What is read here is read again and again, and knows how fresh it is. */

export const REFRESH_MS = 3000;
/** An answer that takes longer than this leaves the one before it stale. */
const PATIENCE_MS = 4000;

export interface Live<Answer> {
  /** The last answer. It is kept through a failure, and while the first answer to a new question is on its way. */
  answer?: Answer;
  answeredAtMs?: number;
  error?: Error;
  freshness: "loading" | "live" | "stale";
}

/** The token lives in this client and nowhere else: the proxied site could read any storage or cookie. */
export const client = signal<Client>();

export const nowMs = signal(Date.now());
const tick = () => (nowMs.value = Date.now());
setInterval(tick, 1000);

const round = signal(0);
/** Reads everything again at once, as after a change. */
export const refreshAll = () => round.value++;
document.addEventListener("visibilitychange", refreshAll);

/**
 * Asks the current question, if there is one, and again `everyMs` after each answer while the tab is shown. A component
 * that calls the returned function is rendered again with each answer.
 */
export function live<Question, Answer>(
  questionNow: () => Question | undefined,
  ask: (weir: Client, question: Question) => Promise<Answer>,
  everyMs: (answer?: Answer) => number = () => REFRESH_MS,
): () => Live<Answer> {
  const question = computed(questionNow);
  const last = signal<Omit<Live<Answer>, "freshness"> & { question?: Question }>({});
  const staleAtMs = signal(Infinity);
  const isOverdue = computed(() => nowMs.value > staleAtMs.value);

  effect(() => {
    // The effect runs again when any of these changes.
    const [weir, asked] = [client.value, question.value, round.value];
    if (!weir || asked === undefined || document.hidden) return;
    const reading = new AbortController();
    const read = async () => {
      if (reading.signal.aborted) return;
      staleAtMs.value = Math.min(staleAtMs.value, Date.now() + PATIENCE_MS);
      const news = await ask(weir, asked).then(
        (answer) => ({ answer, answeredAtMs: tick(), error: undefined }),
        (error: Error) => ({ ...(last.value.question === asked && last.value), error }),
      );
      if (reading.signal.aborted) return;
      staleAtMs.value = Date.now() + everyMs(news.answer) + PATIENCE_MS;
      last.value = { ...news, question: asked };
      // A mistake in the question does not go away by itself.
      if (statusOf(news.error) !== 400) setTimeout(read, news.error ? REFRESH_MS : everyMs(news.answer));
    };
    untracked(read);
    return () => reading.abort();
  });

  return () =>
    last.value.question === question.value && question.value !== undefined
      ? { ...last.value, freshness: last.value.error || isOverdue.value ? "stale" : "live" }
      : { answer: last.value.answer, freshness: "loading" };
}
