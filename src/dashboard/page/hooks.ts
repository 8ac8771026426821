import { useEffect, useState } from "hono/jsx/dom";

export interface Loaded<Answer> {
  answer?: Answer;
  answeredAtMs?: number;
  error?: Error;
}

/** Loads again `pauseMs` after each answer, while the tab is shown. After a failure it keeps the last answer. */
export function usePoll<Answer>(
  load: () => Promise<Answer>,
  pauseMs: number,
  dependencies: unknown[],
): Loaded<Answer> {
  const [loaded, setLoaded] = useState<Loaded<Answer>>({});
  const isShown = useIsShown();
  useEffect(() => {
    if (!isShown) return;
    let isCurrent = true;
    let timer: number | undefined;
    async function poll() {
      const outcome = await load().then(
        (answer) => ({ answer, answeredAtMs: Date.now(), error: undefined }),
        (error: Error) => ({ error }),
      );
      if (!isCurrent) return;
      setLoaded((before) => ({ ...before, ...outcome }));
      timer = setTimeout(poll, pauseMs);
    }
    poll();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [isShown, pauseMs, ...dependencies]);
  return loaded;
}

function useIsShown(): boolean {
  const [isShown, setIsShown] = useState(!document.hidden);
  useEffect(() => {
    const update = () => setIsShown(!document.hidden);
    document.addEventListener("visibilitychange", update);
    return () => document.removeEventListener("visibilitychange", update);
  }, []);
  return isShown;
}

/** Loads once for each question. A slow answer to an earlier question is dropped. */
export function useAnswer<Answer>(
  load: (() => Promise<Answer>) | undefined,
  dependencies: unknown[],
): Loaded<Answer> & { isLoading?: boolean } {
  const [loaded, setLoaded] = useState<Loaded<Answer> & { isLoading?: boolean }>({});
  useEffect(() => {
    if (!load) return;
    let isCurrent = true;
    setLoaded((before) => ({ ...before, isLoading: true }));
    load().then(
      (answer) => isCurrent && setLoaded({ answer }),
      (error: Error) => isCurrent && setLoaded({ error }),
    );
    return () => {
      isCurrent = false;
    };
  }, dependencies);
  return loaded;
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
