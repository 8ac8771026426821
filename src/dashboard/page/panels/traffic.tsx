import type { Child } from "hono/jsx";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "hono/jsx/dom";
import { endedOf, errorsOf, quantileMs } from "../../../monitor/origin-counts.ts";
import { LATE_MS } from "../../../monitor/protocol.ts";
import { formatCount, formatShare } from "../../../wording.ts";
import type { Stats } from "../answers.ts";
import { type Bar, sumOf, toBars } from "../chart/bars.ts";
import { type Chart, createChart, type Design } from "../chart/chart.ts";
import { formatLatency, formatSpan, formatTime } from "../format.ts";
import { OUTCOMES } from "../outcomes.ts";
import { Note, Panel } from "../parts.tsx";
import { labelOf } from "../policies.ts";
import { useSession } from "../session.ts";
import type { Span } from "../spans.ts";

const REQUESTS: Design = {
  heightPx: 200,
  layers: [
    { color: "--refused", top: (bar) => bar.allowed + bar.refused },
    { color: "--would-refuse", top: (bar) => bar.allowed },
    { color: "--allowed", top: (bar) => bar.allowed - bar.wouldRefuse },
  ],
  dots: { color: "--degraded", top: (bar) => (bar.degraded > 0 ? bar.allowed + bar.refused : null) },
};

const ORIGIN: Design = {
  heightPx: 130,
  layers: [
    { color: "--refused", top: ({ origin }) => endedOf(origin) },
    { color: "--answered", top: ({ origin }) => endedOf(origin) - errorsOf(origin) },
  ],
  dots: { color: "--degraded", top: ({ origin }) => origin.late || null },
  line: { color: "--text", valueMs: ({ origin }) => quantileMs(origin, 0.95) },
};

/** The requests and the origin's answers. The legends give the bar that is pointed at, or else the whole span. */
export function Traffic({ stats, span }: { stats: Stats; span: Span }) {
  const { config } = useSession();
  const [policy, setPolicy] = useState("");
  const [pointedAtMs, point] = useState<number | undefined>(undefined);
  const bars = useMemo(() => toBars(stats.series, span.barMs, policy), [stats, policy]);
  const whole = useMemo(() => sumOf(stats.series, policy), [stats, policy]);
  useEffect(() => point(undefined), [span]);
  const pointed = bars.find(({ atMs }) => atMs === pointedAtMs);
  const bar = pointed ?? whole;
  const when = <span>{pointed ? `From ${formatTime(pointed.atMs)}` : `Last ${span.duration}`}</span>;

  // The chosen policy stays on offer after its traffic has left the span.
  const names = [...new Set(["", policy, ...stats.policies.map(({ policy }) => policy)])].sort();
  const choice = (
    <select
      aria-label="Policy to chart"
      onChange={({ target }) => setPolicy((target as HTMLSelectElement).value)}
    >
      {names.map((name) => (
        <option key={name} value={name}>
          {name ? labelOf(config, name) : "All traffic"}
        </option>
      ))}
    </select>
  );
  const [calls, errors] = [endedOf(bar.origin), errorsOf(bar.origin)];
  return (
    <div class={`stack traffic ${pointed ? "pointed" : ""}`}>
      <Panel id="traffic" title={`Requests per ${span.barLabel}`} aside={choice}>
        <Plot design={REQUESTS} bars={bars} span={span} point={point}>
          {whole.allowed + whole.refused === 0 && (
            <Note>No traffic in the last {span.duration}. Requests show here within seconds.</Note>
          )}
        </Plot>
        <p class="legend">
          {when}
          {OUTCOMES.map(({ field, label }) => (
            <Figure key={field} outcome={field} label={label} value={formatCount(bar[field])} />
          ))}
        </p>
      </Panel>
      <Panel id="origin" title="The origin's answers">
        <Plot design={ORIGIN} bars={bars} span={span} point={point}>
          {whole.origin.requests + endedOf(whole.origin) === 0 && <Note>No request went to the origin.</Note>}
        </Plot>
        <p class="legend">
          {when}
          <Figure outcome="answered" label="Answered" value={formatCount(calls - errors)} />
          <Figure
            outcome="refused"
            label="Errors"
            value={`${formatCount(errors)} (${formatShare(errors, calls)})`}
          />
          <Figure label="Median" value={formatLatency(quantileMs(bar.origin, 0.5))} />
          <Figure outcome="latency" label="95% within" value={formatLatency(quantileMs(bar.origin, 0.95))} />
          <Figure
            outcome="degraded"
            label={`Waited ${formatSpan(LATE_MS)} or more`}
            value={formatCount(bar.origin.late)}
          />
        </p>
      </Panel>
    </div>
  );
}

function Figure({ outcome, label, value }: { outcome?: string; label: string; value: string }) {
  return (
    <span data-outcome={outcome}>
      {label} <b>{value}</b>
    </span>
  );
}

interface PlotProps {
  design: Design;
  bars: Bar[];
  span: Span;
  point(atMs: number | undefined): void;
  children?: Child;
}

function Plot({ design, bars, span, point, children }: PlotProps) {
  const element = useRef<HTMLDivElement>(null);
  const chart = useRef<Chart>(null);
  // An ordinary effect waits for a frame, and another render in that time could leave the element with two charts.
  useLayoutEffect(() => {
    chart.current = createChart(element.current as HTMLElement, design, point);
    return chart.current.destroy;
  }, []);
  useEffect(() => chart.current?.show(bars, span.barMs), [bars]);
  return (
    <div class="chart">
      <div ref={element} role="img" aria-label={`A chart of the last ${span.duration}`} />
      {children}
    </div>
  );
}
