import { useSignal } from "@preact/signals";
import { useMemo, useState } from "preact/hooks";
import { endedOf, errorsOf, quantileMs } from "../../../monitor/origin-counts.ts";
import { type Counts, LATE_MS } from "../../../monitor/protocol.ts";
import { sumOfRanks } from "../../../monitor/tally.ts";
import { formatCount, formatShare } from "../../../wording.ts";
import type { Stats } from "../answers.ts";
import { type Bar, sumOf, toBars } from "../chart/bars.ts";
import { type Axis, Chart, type Design, RIGHT_AXIS_PX } from "../chart/chart.tsx";
import { formatLatency, formatRoughly, formatSpan, formatTime, OUTCOMES } from "../format.ts";
import { BareSelect } from "../forms.tsx";
import { OriginLoad, TurnedAway } from "../overload.tsx";
import { dot, type Figure, Legend, Panel } from "../parts.tsx";
import { chosenSpan, isLong, labelOf, liveTraffic, type Span, traffic } from "../session.ts";

const TIME_STEPS_MS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * 60_000);

const axisOf = ({ barMs }: Span): Axis<Bar> => ({
  isTime: true,
  barWidth: barMs,
  middleOf: ({ atMs }) => atMs + barMs / 2,
  steps: TIME_STEPS_MS,
  labelOf: (atMs) => new Date(atMs).toLocaleTimeString([], { timeStyle: "short" }),
  // Both charts leave the same room, so that the bars of one stand above those of the next.
  marginPx: RIGHT_AXIS_PX,
});

const REQUESTS: Design<Bar> = {
  heightPx: 200,
  layers: [
    { color: "turnedAway", top: (bar) => bar.allowed + bar.refused },
    { color: "refused", top: (bar) => bar.allowed + bar.refused - sumOfRanks(bar.turnedAway) },
    { color: "wouldRefuse", top: (bar) => bar.allowed },
    { color: "allowed", top: (bar) => bar.allowed - bar.wouldRefuse },
  ],
  dot: (bar) => (bar.degraded > 0 ? bar.allowed + bar.refused : null),
};

const ORIGIN: Design<Bar> = {
  heightPx: 130,
  layers: [
    { color: "refused", top: ({ origin }) => endedOf(origin) },
    { color: "answered", top: ({ origin }) => endedOf(origin) - errorsOf(origin) },
  ],
  dot: ({ origin }) => origin.late || null,
  lineMs: ({ origin }) => quantileMs(origin, 0.95),
};

export function Traffic() {
  const stats = traffic();
  const { error, answeredAtMs, freshness } = liveTraffic();
  const pace = `This span is read every ${chosenSpan.value.everyMs / 1000} s.`;
  const wait = error ? "No traffic can be shown." : "Loading traffic…";
  return (
    <div class={`stack ${freshness}`}>
      <Totals totals={stats?.totals} />
      {stats ? <Charts stats={stats} /> : <small class="panel waiting">{wait}</small>}
      {isLong() && answeredAtMs && (
        <small>{`The counts are as of ${formatTime(answeredAtMs)}. ${pace}`}</small>
      )}
    </div>
  );
}

const Totals = ({ totals }: { totals?: Counts }) => (
  <dl class="totals">
    {OUTCOMES.map(([field, label]) => {
      const count = totals?.[field] ?? 0;
      return (
        <div class={`panel ${field === "degraded" && count > 0 ? "degraded" : ""}`}>
          <dt {...dot(field)}>{label}</dt>
          <dd class="figure">{totals ? (count < 1e7 ? formatCount : formatRoughly)(count) : "–"}</dd>
          <dd class="share">
            {formatShare(count, totals ? totals.allowed + totals.refused : 0)} of requests
          </dd>
        </div>
      );
    })}
  </dl>
);

/** The requests and the origin's answers. The legends give the bar that is pointed at, or else the whole span. */
function Charts({ stats }: { stats: Stats & { span: Span } }) {
  const { span, series } = stats;
  const [policy, setPolicy] = useState("");
  const bars = useMemo(() => toBars(series, span.barMs, policy), [stats, policy]);
  const whole = useMemo(() => sumOf(series, policy), [stats, policy]);

  const axis = useMemo(() => axisOf(span), [span]);
  const pointedAtMs = useSignal<number>();
  const shared = { axis, bars, pointed: pointedAtMs, label: `A chart of the last ${span.duration}` };

  const pointed = bars.find((bar, index) => axis.middleOf(bar, index) === pointedAtMs.value);
  const bar = pointed ?? whole;
  const when = pointed ? `From ${formatTime(pointed.atMs)}` : `Last ${span.duration}`;

  // The chosen policy stays on offer after its traffic has left the span.
  const names = [...new Set(["", policy, ...stats.policies.map(({ policy }) => policy)])].sort();
  const textOf = (name: string) => labelOf(name) || "All traffic";
  const choice = <BareSelect label="Policy to chart" options={names} textOf={textOf} onChoose={setPolicy} />;
  return (
    <>
      <Panel id="traffic" title={`Requests per ${span.barLabel}`} aside={choice}>
        <Chart design={REQUESTS} {...shared}>
          {whole.allowed + whole.refused === 0 &&
            `No traffic in the last ${span.duration}. Requests show here within seconds.`}
        </Chart>
        <Legend title={when} figures={OUTCOMES.map(([field, label]) => [label, bar[field], field])} />
        <TurnedAway bar={bar} whole={whole} />
      </Panel>
      <Panel id="origin" title="The origin's answers" aside={<OriginLoad />}>
        <Chart design={ORIGIN} {...shared}>
          {whole.origin.requests + endedOf(whole.origin) === 0 && "No request went to the origin."}
        </Chart>
        <Legend title={when} figures={figuresOf(bar)} />
      </Panel>
    </>
  );
}

function figuresOf({ origin }: Bar): Figure[] {
  const [calls, errors] = [endedOf(origin), errorsOf(origin)];
  return [
    ["Answered", calls - errors, "answered"],
    ["Errors", `${formatCount(errors)} (${formatShare(errors, calls)})`, "refused"],
    ["Median", formatLatency(quantileMs(origin, 0.5))],
    ["95% within", formatLatency(quantileMs(origin, 0.95)), "text"],
    [`Waited ${formatSpan(LATE_MS)} or more`, origin.late, "degraded"],
  ];
}
