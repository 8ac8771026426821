import { signal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { formatLatency, formatRoughly } from "../format.ts";
import type { Span } from "../session.ts";
import type { Bar } from "./bars.ts";

const WHOLE_STEPS = Array.from({ length: 12 }, (_, power) =>
  [1, 2, 5].map((step) => step * 10 ** power),
).flat();
const TIME_STEPS_MS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * 60_000);
/** Every chart leaves this much room on its right, so that the bars of one stand above those of the next. */
const RIGHT_AXIS_PX = 54;

export interface Design {
  heightPx: number;
  /** The layers are listed tallest first. Each is painted over the one before, which stacks them. */
  layers: { color: string; top(bar: Bar): number }[];
  /** The height of a dot that marks trouble. */
  dot(bar: Bar): number | null;
  /** A line of times, with its own axis. */
  lineMs?(bar: Bar): number | null;
}

/** The start of the bar that is pointed at or tapped, in any chart. */
export const pointedAtMs = signal<number>();
// A finger leaves the chart as soon as it is lifted, so its bar stays chosen until a tap on it or off the chart.
document.addEventListener("pointerdown", ({ target }) => {
  if (!(target as Element).closest(".u-over")) pointedAtMs.value = undefined;
});

/** Stacked bars, with any note laid over them. */
export function Chart(props: { design: Design; bars: Bar[]; span: Span; children: string | false }) {
  const { design, bars, span } = props;
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  useEffect(() => {
    const made = createPlot(element.current as HTMLElement, design, span.barMs);
    plot.current = made;
    pointedAtMs.value = undefined;
    return () => made.destroy();
  }, [span]);
  useEffect(() => plot.current?.setData(dataOf(design, bars, span.barMs)), [bars]);
  return (
    <div class={pointedAtMs.value ? "chart" : "chart at-rest"}>
      <div ref={element} role="img" aria-label={`A chart of the last ${span.duration}`} />
      <small>{props.children}</small>
    </div>
  );
}

const dataOf = (
  { layers, dot, lineMs = () => null }: Design,
  bars: Bar[],
  barMs: number,
): uPlot.AlignedData => [
  bars.map(({ atMs }) => atMs + barMs / 2),
  // A layer that is wholly covered is left out, or it would show at the edges of the next.
  ...layers.map(({ top }, at) =>
    bars.map((bar) => (top(bar) === layers[at + 1]?.top(bar) ? null : top(bar))),
  ),
  bars.map(dot),
  bars.map(lineMs),
];

function createPlot(element: HTMLElement, { heightPx, layers, lineMs }: Design, barMs: number): uPlot {
  // A canvas knows no variables and no light-dark(), so the element works each colour out.
  const color = (name: string) => () => {
    element.style.color = `var(--${name})`;
    return getComputedStyle(element).color;
  };
  const hidden = { show: false };
  const axis = (format: (value: number) => string, more: uPlot.Axis): uPlot.Axis => ({
    stroke: color("muted"),
    font: "12px system-ui, sans-serif",
    ticks: hidden,
    grid: hidden,
    values: (_plot, values) => values.map(format),
    ...more,
  });
  const paths = uPlot.paths.bars?.({ size: [0.8, 40], align: 0 });
  const size = () => ({ width: element.clientWidth, height: heightPx });
  const resizes = new ResizeObserver(() => plot.setSize(size()));
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  const options: uPlot.Options = {
    ...size(),
    ms: 1,
    padding: [10, lineMs ? 0 : RIGHT_AXIS_PX, 0, 0],
    legend: hidden,
    cursor: { y: false, points: hidden, drag: { x: false } },
    scales: {
      x: { range: (_plot, min, max) => [min - barMs / 2, max + barMs / 2] },
      y: { range: (_plot, _min, max) => [0, Math.max(4, max * 1.05)] },
      time: { range: (_plot, _min, max) => [0, Math.max(10, max * 1.1)] },
    },
    axes: [
      axis(clockTime, { size: 28, space: 64, incrs: TIME_STEPS_MS }),
      axis(formatRoughly, { size: 48, incrs: WHOLE_STEPS, grid: { stroke: color("line"), width: 1 } }),
      axis(formatLatency, { show: lineMs !== undefined, scale: "time", side: 1, size: RIGHT_AXIS_PX }),
    ],
    series: [
      {},
      ...layers.map((layer) => ({ fill: color(layer.color), width: 0, paths, points: hidden })),
      { paths: () => null, points: { show: true, size: 8, width: 0, fill: color("degraded") } },
      { scale: "time", stroke: color("text"), width: 1.5, points: { show: true, size: 3 } },
    ],
    hooks: { destroy: [() => resizes.disconnect(), () => (scheme.onchange = null)] },
  };
  const plot = new uPlot(options, [[]], element);
  resizes.observe(element);
  scheme.onchange = () => plot.redraw(true, true);

  const barAt = ({ offsetX }: PointerEvent) => (plot.data[0][plot.posToIdx(offsetX)] ?? 0) - barMs / 2;
  const point = (atMs?: number) => (pointedAtMs.value = atMs);
  plot.over.onpointermove = (event) => event.pointerType === "mouse" && point(barAt(event));
  plot.over.onpointerleave = (event) => event.pointerType === "mouse" && point();
  plot.over.onpointerup = (event) =>
    event.pointerType !== "mouse" && point(barAt(event) === pointedAtMs.value ? undefined : barAt(event));
  return plot;
}

const clockTime = (atMs: number) => new Date(atMs).toLocaleTimeString([], { timeStyle: "short" });
