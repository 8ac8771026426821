import { useSignal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { counted, formatCount } from "../../../wording.ts";
import { type Axis, Chart, type Design, WHOLE_STEPS } from "../chart/chart.tsx";
import { Paged } from "../paged.tsx";
import { type Figure, Legend, PolicyName } from "../parts.tsx";
import { zoneOf } from "../session.ts";
import type { PolicyUsage } from "./customer.ts";
import { WindowRow } from "./window-row.tsx";
import { formatDate, formatDates, formatStart, toWindowBars, type WindowBar } from "./windows.ts";

const WINDOWS: Design<WindowBar> = {
  heightPx: 150,
  layers: [
    { color: "overage", top: ({ used }) => used },
    { color: "fromTopUps", top: ({ used, overage }) => used - overage },
    { color: "allowed", top: ({ used, overage, fromTopUps }) => used - overage - fromTopUps },
  ],
};

/** A key's present window under one policy, and those before it. A `storedPlan` has a row of its own, and is not named again. */
export function KeyUsage({ usage, storedPlan }: { usage: PolicyUsage; storedPlan?: string }) {
  const { policy, client, plan, remaining, endsAtMs, history } = usage;
  const zone = zoneOf(policy);
  return (
    <WindowRow
      window={{ ...usage, plan: plan === storedPlan ? null : plan }}
      title={[<PolicyName name={policy} />, client && `, client ${client}`]}
      note={`${formatCount(remaining)} left · Renews on ${formatDate(endsAtMs, zone)} (${zone})`}
      below={history.length > 0 && <PastWindows usage={usage} zone={zone} />}
    />
  );
}

function PastWindows({ usage, zone }: { usage: PolicyUsage; zone: string }) {
  const bars = useMemo(() => toWindowBars([usage, ...usage.history]), [usage]);
  const labels = bars.map(({ startsAtMs }) => formatStart(startsAtMs, usage, zone));
  const axis = useMemo(() => axisOf(labels), [labels.join()]);
  const pointed = useSignal<number>();
  const date = (atMs: number) => <time>{formatDate(atMs, zone)}</time>;
  const bar = bars[pointed.value ?? -1] ?? usage;
  return (
    <div class="windows">
      <Chart
        design={WINDOWS}
        axis={axis}
        bars={bars}
        pointed={pointed}
        label={`A chart of the latest windows under ${usage.policy}. The list that follows has their figures.`}
      />
      <Legend title={formatDates(bar, zone)} figures={figuresOf(bar)} />
      <details>
        <summary>{counted(usage.history.length, "past window")}</summary>
        <Paged
          items={usage.history}
          rowOf={(window) => (
            <WindowRow window={window} title={[date(window.startsAtMs), " to ", date(window.endsAtMs)]} />
          )}
        />
      </details>
    </div>
  );
}

/** Windows differ in length, so their bars stand side by side and not on an axis of time. */
const axisOf = (labels: string[]): Axis<WindowBar> => ({
  isTime: false,
  barWidth: 1,
  middleOf: (_bar, index) => index,
  steps: WHOLE_STEPS,
  labelOf: (index) => labels[index] ?? "",
  marginPx: 16,
});

const figuresOf = ({ used, fromTopUps, overage }: WindowBar): Figure[] => [
  ["Within the limit", used - fromTopUps - overage, "allowed"],
  ["From top-ups", fromTopUps, "fromTopUps"],
  ["Overage", overage, "overage"],
];
