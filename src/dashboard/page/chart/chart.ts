import uPlot from "uplot";
import { formatLatency, formatRoughly } from "../format.ts";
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
  /** Dots at these heights. */
  dots?: { color: string; top(bar: Bar): number | null };
  /** A line of times, with its own axis. */
  line?: { color: string; valueMs(bar: Bar): number | null };
}

export interface Chart {
  show(bars: Bar[], barMs: number): void;
  destroy(): void;
}

/** Stacked bars that fill `element`. `onPoint` hears the start of the bar that is pointed at or tapped. */
export function createChart(
  element: HTMLElement,
  { heightPx, layers, dots, line }: Design,
  onPoint: (atMs: number | undefined) => void,
): Chart {
  const color = (name: string) => () => getComputedStyle(element).getPropertyValue(name);
  const axis = { stroke: color("--muted"), font: "12px system-ui, sans-serif", ticks: { show: false } };
  const barPaths = uPlot.paths.bars?.({ size: [0.8, 40], align: 0 });
  let halfBarMs = 0;
  let shown: Bar[] = [];

  const plot = new uPlot(
    {
      width: element.clientWidth,
      height: heightPx,
      ms: 1,
      padding: [10, line ? 0 : RIGHT_AXIS_PX, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      scales: {
        x: { range: (_plot, min, max) => [min - halfBarMs, max + halfBarMs] },
        y: { range: (_plot, _min, max) => [0, Math.max(4, max * 1.05)] },
        time: { range: (_plot, _min, max) => [0, Math.max(10, max * 1.1)] },
      },
      axes: [
        {
          ...axis,
          size: 28,
          space: 64,
          incrs: TIME_STEPS_MS,
          grid: { show: false },
          values: (_plot, times) => times.map(clockTime),
        },
        {
          ...axis,
          size: 48,
          incrs: WHOLE_STEPS,
          grid: { stroke: color("--line"), width: 1 },
          values: (_plot, counts) => counts.map(formatRoughly),
        },
        {
          ...axis,
          show: line !== undefined,
          scale: "time",
          side: 1,
          size: RIGHT_AXIS_PX,
          grid: { show: false },
          values: (_plot, timesMs) => timesMs.map(formatLatency),
        },
      ],
      series: [
        {},
        ...layers.map((layer) => ({
          fill: color(layer.color),
          width: 0,
          paths: barPaths,
          points: { show: false },
        })),
        { paths: () => null, points: { show: true, size: 8, width: 0, fill: dots && color(dots.color) } },
        { scale: "time", stroke: line && color(line.color), width: 1.5, points: { show: true, size: 3 } },
      ],
    },
    [[]],
    element,
  );

  const barAt = ({ offsetX }: PointerEvent) => shown[plot.posToIdx(offsetX)]?.atMs;
  plot.over.onpointermove = (event) => event.pointerType === "mouse" && onPoint(barAt(event));
  plot.over.onpointerleave = (event) => event.pointerType === "mouse" && onPoint(undefined);

  // A finger leaves the chart as soon as it is lifted, so its bar stays chosen until a tap on it or off the chart.
  let tappedAtMs: number | undefined;
  function tap(atMs: number | undefined): void {
    tappedAtMs = atMs === tappedAtMs ? undefined : atMs;
    onPoint(tappedAtMs);
  }
  plot.over.onpointerup = (event) => event.pointerType !== "mouse" && tap(barAt(event));
  const letGo = ({ target }: Event) => tappedAtMs && !plot.over.contains(target as Node) && tap(undefined);
  document.addEventListener("pointerdown", letGo);

  const resizes = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: heightPx }));
  resizes.observe(element);
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  scheme.onchange = () => plot.redraw(true, true);

  return {
    show(bars, barMs) {
      [shown, halfBarMs] = [bars, barMs / 2];
      plot.setData([
        bars.map(({ atMs }) => atMs + halfBarMs),
        // A layer that is wholly covered is left out, or it would show at the edges of the next.
        ...layers.map(({ top }, at) =>
          bars.map((bar) => (top(bar) === layers[at + 1]?.top(bar) ? null : top(bar))),
        ),
        bars.map((bar) => dots?.top(bar) ?? null),
        bars.map((bar) => line?.valueMs(bar) ?? null),
      ]);
    },
    destroy() {
      document.removeEventListener("pointerdown", letGo);
      resizes.disconnect();
      scheme.onchange = null;
      plot.destroy();
    },
  };
}

const clockTime = (atMs: number) => new Date(atMs).toLocaleTimeString([], { timeStyle: "short" });
