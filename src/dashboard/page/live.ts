import { useEffect, useState } from "hono/jsx/dom";
import { statusOf } from "./answers.ts";

/* The page's one way of reading from Weir. Everything on it is read again and again, and knows how fresh it is. */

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

const refreshers = new Set<() => void>();

/** Reads everything again at once, as after a change. */
export function refreshAll(): void {
  for (const refresh of refreshers) refresh();
}
document.addEventListener("visibilitychange", refreshAll);

/** Asks `question` again `everyMs` after each answer, while the tab is shown. With no question it asks nothing. */
export function useLive<Question, Answer>(
  question: Question | undefined,
  ask: (question: Question) => Promise<Answer>,
  everyMs = REFRESH_MS,
): Live<Answer> {
  const id = JSON.stringify(question);
  const [live, setLive] = useState<Live<Answer> & { id?: string }>({ freshness: "loading" });

  useEffect(() => {
    if (question === undefined) return;
    let latest: Live<Answer> = { freshness: "loading" };
    let round = 0;
    let timer: number | undefined;

    function publish(news: Partial<Live<Answer>>) {
      latest = { ...latest, ...news };
      setLive({ ...latest, id });
    }

    function cancel() {
      clearTimeout(timer);
      round++;
    }

    async function refresh() {
      cancel();
      if (document.hidden) return;
      const thisRound = round;
      if (latest.answeredAtMs) {
        // After the tab was hidden or the computer slept, the last answer is overdue already.
        const staleInMs = Math.min(PATIENCE_MS, latest.answeredAtMs + everyMs + PATIENCE_MS - Date.now());
        timer = setTimeout(() => publish({ freshness: "stale" }), staleInMs);
      }
      const news = await ask(question as Question).then(
        (answer) => ({ answer, answeredAtMs: Date.now(), error: undefined, freshness: "live" as const }),
        (error: Error) => ({ error, freshness: "stale" as const }),
      );
      if (thisRound !== round) return;
      cancel();
      publish(news);
      // A mistake in the question does not go away by itself.
      if (statusOf(news.error) !== 400) timer = setTimeout(refresh, news.error ? REFRESH_MS : everyMs);
    }

    refreshers.add(refresh);
    refresh();
    return () => {
      refreshers.delete(refresh);
      cancel();
    };
  }, [id]);

  return live.id === id ? live : { answer: live.answer, freshness: "loading" };
}

/** Returns the time, and renders again each second. */
export function useNowMs(): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}
