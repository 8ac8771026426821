import uPlot from "uplot";
import { formatRoughly } from "../format.ts";
import type { Bar } from "./bars.ts";

const HEIGHT_PX = 230;
const WHOLE_STEPS = Array.from({ length: 12 }, (_, power) =>
  [1, 2, 5].map((step) => step * 10 ** power),
).flat();

/** The layers are listed tallest first. Each is painted over the one before, which stacks them. */
const LAYERS = [
  { color: "--refused", top: (bar: Bar) => bar.allowed + bar.refused },
  { color: "--would-refuse", top: (bar: Bar) => bar.allowed },
  { color: "--allowed", top: (bar: Bar) => bar.allowed - bar.wouldRefuse },
];

export interface Chart {
  show(bars: Bar[], barMs: number): void;
  destroy(): void;
}

/** Stacked bars that fill `element`, with a dot on those that hold degraded decisions. */
export function createChart(element: HTMLElement, onPoint: (index: number | undefined) => void): Chart {
  const color = (name: string) => () => getComputedStyle(element).getPropertyValue(name);
  const axis = { stroke: color("--muted"), font: "12px system-ui, sans-serif", ticks: { show: false } };
  const barPaths = uPlot.paths.bars?.({ size: [0.8, 40], align: 0 });
  let halfBarMs = 0;

  const plot = new uPlot(
    {
      width: element.clientWidth,
      height: HEIGHT_PX,
      ms: 1,
      padding: [10, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
      scales: {
        x: { range: (_plot, min, max) => [min - halfBarMs, max + halfBarMs] },
        y: { range: (_plot, _min, max) => [0, Math.max(4, max * 1.05)] },
      },
      axes: [
        {
          ...axis,
          size: 28,
          space: 70,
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
      ],
      series: [
        {},
        ...LAYERS.map((layer) => ({
          fill: color(layer.color),
          width: 0,
          paths: barPaths,
          points: { show: false },
        })),
        { paths: () => null, points: { show: true, size: 8, width: 0, fill: color("--degraded") } },
      ],
    },
    [[], [], [], [], []],
    element,
  );

  const resizes = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT_PX }));
  resizes.observe(element);
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  scheme.onchange = () => plot.redraw(true, true);

  return {
    show(bars, barMs) {
      halfBarMs = barMs / 2;
      plot.setData([
        bars.map(({ atMs }) => atMs + halfBarMs),
        ...LAYERS.map(({ top }) => bars.map(top)),
        bars.map((bar) => (bar.degraded > 0 ? bar.allowed + bar.refused : null)),
      ]);
    },
    destroy() {
      resizes.disconnect();
      scheme.onchange = null;
      plot.destroy();
    },
  };
}

/** Ticks between whole minutes go unlabelled. */
function clockTime(atMs: number): string {
  return atMs % 60_000 === 0 ? new Date(atMs).toLocaleTimeString([], { timeStyle: "short" }) : "";
}
