import type { Signal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { formatLatency, formatRoughly } from "../format.ts";

export const WHOLE_STEPS = Array.from({ length: 12 }, (_, power) =>
  [1, 2, 5].map((step) => step * 10 ** power),
).flat();
/** The width of a line's axis. */
export const RIGHT_AXIS_PX = 54;

export interface Design<Bar> {
  heightPx: number;
  /** The layers are listed tallest first. Each is painted over the one before, which stacks them. */
  layers: { color: string; top(bar: Bar): number }[];
  /** The height of a dot that marks trouble. */
  dot?(bar: Bar): number | null;
  /** A line of times, with its own axis. */
  lineMs?(bar: Bar): number | null;
}

/** Where the bars stand, from left to right, in units of the axis's own. */
export interface Axis<Bar> {
  /** The units are Unix time in milliseconds, so labels fall on round times of the day. */
  isTime: boolean;
  barWidth: number;
  middleOf(bar: Bar, index: number): number;
  /** The distances that its labels may have. */
  steps: number[];
  labelOf(place: number): string;
  /** The room on the right of a chart that has no line. */
  marginPx: number;
}

interface ChartProps<Bar> {
  design: Design<Bar>;
  /** Another axis makes the chart anew. */
  axis: Axis<Bar>;
  bars: Bar[];
  /** The middle of the bar that is pointed at or tapped. Charts with the same axis may share this. */
  pointed: Signal<number | undefined>;
  label: string;
  children?: string | false;
}

/** Stacked bars, with any note laid over them. */
export function Chart<Bar>(props: ChartProps<Bar>) {
  const { design, axis, bars, pointed } = props;
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  useEffect(() => {
    const made = createPlot(element.current as HTMLElement, props);
    plot.current = made;
    pointed.value = undefined;
    return () => made.destroy();
  }, [axis]);
  useEffect(() => plot.current?.setData(dataOf(design, axis, bars)), [axis, bars]);
  return (
    <div class={pointed.value === undefined ? "chart at-rest" : "chart"}>
      <div ref={element} role="img" aria-label={props.label} />
      <small>{props.children}</small>
    </div>
  );
}

const dataOf = <Bar,>(
  { layers, dot = () => null, lineMs = () => null }: Design<Bar>,
  { middleOf }: Axis<Bar>,
  bars: Bar[],
): uPlot.AlignedData => [
  bars.map(middleOf),
  // A layer that is wholly covered is left out, or it would show at the edges of the next.
  ...layers.map(({ top }, at) =>
    bars.map((bar) => (top(bar) === layers[at + 1]?.top(bar) ? null : top(bar))),
  ),
  bars.map(dot),
  bars.map(lineMs),
];

function createPlot<Bar>(element: HTMLElement, props: ChartProps<Bar>): uPlot {
  const { heightPx, layers, lineMs } = props.design;
  const { isTime, barWidth, steps, labelOf, marginPx } = props.axis;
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
    padding: [10, lineMs ? 0 : marginPx, 0, 0],
    legend: hidden,
    cursor: { y: false, points: hidden, drag: { x: false } },
    scales: {
      x: { time: isTime, range: (_plot, min, max) => [min - barWidth / 2, max + barWidth / 2] },
      y: { range: (_plot, _min, max) => [0, Math.max(4, max * 1.05)] },
      time: { range: (_plot, _min, max) => [0, Math.max(10, max * 1.1)] },
    },
    axes: [
      axis(labelOf, { size: 28, space: 64, incrs: steps }),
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

  followPointer(plot, props.pointed);
  return plot;
}

function followPointer(plot: uPlot, pointed: Signal<number | undefined>): void {
  const barAt = ({ offsetX }: PointerEvent) => plot.data[0][plot.posToIdx(offsetX)];
  const point = (middle?: number) => (pointed.value = middle);
  plot.over.onpointermove = (event) => event.pointerType === "mouse" && point(barAt(event));
  plot.over.onpointerleave = (event) => event.pointerType === "mouse" && point();
  plot.over.onpointerup = (event) =>
    event.pointerType !== "mouse" && point(barAt(event) === pointed.value ? undefined : barAt(event));

  // A finger leaves the chart as soon as it is lifted, so its bar stays chosen until a tap on it or off the charts.
  const letGo = ({ target }: Event) => (target as Element).closest(".u-over") || point();
  document.addEventListener("pointerdown", letGo);
  plot.hooks.destroy?.push(() => document.removeEventListener("pointerdown", letGo));
}
