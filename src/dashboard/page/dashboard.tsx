import { useRef, useState } from "hono/jsx/dom";
import type { Action } from "./actions/action.ts";
import { statusOf } from "./answers.ts";
import { Banners } from "./banners.tsx";
import { Confirm } from "./confirm.tsx";
import type { KeyQuestion } from "./find-key.ts";
import { formatTime } from "./format.ts";
import { type Live, REFRESH_MS, useLive } from "./live.ts";
import { AddressLists } from "./panels/address-lists.tsx";
import { Bans } from "./panels/bans.tsx";
import { Brake } from "./panels/brake.tsx";
import { Explain } from "./panels/explain.tsx";
import { KeyLookup } from "./panels/key-lookup.tsx";
import { Policies } from "./panels/policies.tsx";
import { Rankings } from "./panels/rankings.tsx";
import { Rules } from "./panels/rules.tsx";
import { SpecialKeys } from "./panels/special.tsx";
import { Totals } from "./panels/totals.tsx";
import { Traffic } from "./panels/traffic.tsx";
import { Note } from "./parts.tsx";
import { type Session, SessionContext } from "./session.ts";
import type { SignedIn } from "./sign-in.tsx";
import { DEFAULT_SPAN, type Span } from "./spans.ts";
import { Toasts, useNotices } from "./toasts.tsx";
import { type Status, TopBar } from "./top-bar.tsx";

export function Dashboard({ weir, config: firstConfig }: SignedIn) {
  const [span, setSpan] = useState(DEFAULT_SPAN);
  const [choices, setChoices] = useState<Action[] | undefined>(undefined);
  const [question, setQuestion] = useState<KeyQuestion | undefined>(undefined);
  const notices = useNotices();

  // A long span is read seldom. The bans, the brake and the banners cannot wait for it, so they come from a short one.
  const isLong = span.everyMs > REFRESH_MS;
  const readStats = async (span: Span) => ({ span, stats: await weir.stats({ duration: span.duration }) });
  const liveConfig = useLive({}, () => weir.getConfig());
  const recent = useLive(isLong ? DEFAULT_SPAN : span, readStats);
  const long = useLive(isLong ? span : undefined, readStats, span.everyMs);
  const shown = isLong ? long : recent;

  const isMonitorOff = statusOf(recent.error) === 409;
  const sources: Live<unknown>[] = isMonitorOff ? [liveConfig] : [recent, shown, liveConfig];
  const status = statusOfAll(sources, isMonitorOff);
  const traffic = isMonitorOff ? undefined : (shown.answer ?? recent.answer);
  // The rankings stand still behind a dialog, so that the row which it is about stays where it was.
  const ranked = useRef(traffic);
  if (!choices) ranked.current = traffic;
  const config = liveConfig.answer ?? firstConfig;
  const session: Session = {
    weir,
    config,
    recent: isMonitorOff ? undefined : recent.answer?.stats,
    isReadOnly: config.role === "read",
    propose: (...choices) => setChoices(choices),
    lookUp: (text) => setQuestion({ text }),
  };

  return (
    <SessionContext.Provider value={session}>
      <div>
        <TopBar status={status} span={span} onSpan={setSpan} />
        <main class="dashboard" tabindex={-1} data-is-stale={String(status === "Not live")}>
          <Banners failed={sources.find(({ error }) => error)} isMonitorOff={isMonitorOff} />
          <div class="overview" hidden={isMonitorOff}>
            <div class={`stack ${status === "Loading" ? "loading" : ""}`}>
              <Totals totals={traffic?.stats.totals} />
              {traffic ? (
                <Traffic {...traffic} />
              ) : (
                <div class="panel waiting">
                  <Note>{shown.error ? "No traffic can be shown." : "Loading traffic…"}</Note>
                </div>
              )}
              {isLong && shown.answeredAtMs && (
                <Note>
                  The counts are as of {formatTime(shown.answeredAtMs)}. This span is read every{" "}
                  {span.everyMs / 1000} s.
                </Note>
              )}
            </div>
            <div class="stack">
              <Brake />
              <Bans />
            </div>
          </div>
          {ranked.current && <Rankings stats={ranked.current.stats} />}
          <div class="row">
            <KeyLookup question={question} onAsk={setQuestion} />
            <Explain />
          </div>
          <div class="row">
            <Policies stats={traffic?.stats} />
            <Rules traffic={traffic} />
          </div>
          <div class="row">
            <SpecialKeys />
            <AddressLists />
          </div>
        </main>
        <Toasts {...notices} />
        {choices && (
          <Confirm choices={choices} notify={notices.notify} onClose={() => setChoices(undefined)} />
        )}
      </div>
    </SessionContext.Provider>
  );
}

function statusOfAll(sources: Live<unknown>[], isMonitorOff: boolean): Status {
  if (sources.some(({ freshness }) => freshness === "stale")) return "Not live";
  if (sources.some(({ freshness }) => freshness === "loading")) return "Loading";
  return isMonitorOff ? "Monitor off" : "Live";
}
