import { useEffect, useState } from "hono/jsx/dom";
import type { Action } from "./actions.ts";
import { statusOf } from "./api.ts";
import { Banners } from "./banners.tsx";
import { Confirm } from "./confirm.tsx";
import { usePoll } from "./hooks.ts";
import { Bans } from "./panels/bans.tsx";
import { Brake } from "./panels/brake.tsx";
import { Policies, Rules } from "./panels/config.tsx";
import { Explain } from "./panels/explain.tsx";
import { KeyLookup } from "./panels/key-lookup.tsx";
import { Rankings } from "./panels/rankings.tsx";
import { Totals } from "./panels/totals.tsx";
import { Traffic } from "./panels/traffic.tsx";
import { Note } from "./parts.tsx";
import type { Session } from "./sign-in.tsx";
import { DEFAULT_SPAN } from "./spans.ts";
import { TopBar } from "./top-bar.tsx";

const CONFIG_POLL_MS = 60_000;
const TOAST_MS = 5000;

export function Dashboard({ api, config: firstConfig }: Session) {
  const [span, setSpan] = useState(DEFAULT_SPAN);
  const [action, propose] = useState<Action | undefined>(undefined);
  /** These two states are objects, so that doing the same thing twice still counts as a change of state. */
  const [done, setDone] = useState<{ action: Action } | undefined>(undefined);
  const [question, setQuestion] = useState<{ key: string } | undefined>(undefined);
  const lookUp = (key: string) => setQuestion({ key });

  const config = usePoll(() => api.read("getConfig"), CONFIG_POLL_MS, []).answer ?? firstConfig;
  const load = async () => ({ span, stats: await api.read("stats", { duration: span.duration }) });
  const { answer, answeredAtMs, error } = usePoll(load, span.pollMs, [span, done]);
  const isOff = statusOf(error) === 409;
  const stats = isOff ? undefined : answer?.stats;
  const status = isOff ? "Monitor off" : error ? "Not live" : answer?.span === span ? "Live" : "Loading";

  return (
    <div>
      <TopBar status={status} span={span} onSpan={setSpan} />
      <main class="dashboard">
        <Banners stats={stats} error={error} answeredAtMs={answeredAtMs} propose={propose} />
        <div class="overview" hidden={isOff}>
          <div class={`stack ${status === "Live" ? "" : "stale"}`}>
            <Totals totals={stats?.totals} />
            {answer ? (
              <Traffic {...answer} />
            ) : (
              <div class="panel waiting">
                <Note>{error ? "No traffic can be shown." : "Loading traffic…"}</Note>
              </div>
            )}
          </div>
          <div class="stack controls">
            <Brake stats={stats} propose={propose} />
            <Bans bans={stats?.bans} propose={propose} />
          </div>
        </div>
        {stats && <Rankings stats={stats} propose={propose} lookUp={lookUp} />}
        <div class="row">
          <KeyLookup
            api={api}
            config={config}
            question={question}
            done={done}
            lookUp={lookUp}
            propose={propose}
          />
          <Explain api={api} lookUp={lookUp} />
        </div>
        <div class="row">
          <Policies config={config} stats={stats} />
          <Rules config={config} stats={stats} />
        </div>
      </main>
      <Toast done={done} />
      {action && (
        <Confirm
          api={api}
          action={action}
          onDone={() => setDone({ action })}
          onClose={() => propose(undefined)}
        />
      )}
    </div>
  );
}

function Toast({ done }: { done?: { action: Action } }) {
  const [expired, setExpired] = useState<object | undefined>(undefined);
  useEffect(() => {
    const timer = setTimeout(() => setExpired(done), TOAST_MS);
    return () => clearTimeout(timer);
  }, [done]);
  return (
    <div class="toast" role="status">
      {done && done !== expired && <p>{done.action.done}</p>}
    </div>
  );
}
