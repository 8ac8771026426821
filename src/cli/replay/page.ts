import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { html, raw } from "hono/html";
import { formatDuration } from "../../config/duration.ts";
import { formatCount } from "../../wording.ts";
import { type Cell, plainText } from "../terminal.ts";
import type { Report } from "./replay.ts";
import { type Section, sectionsOf, summaryOf } from "./sections.ts";

const STYLE = `
body { margin: 2rem auto; padding: 0 1rem; max-width: 64rem; font: 15px/1.5 system-ui, sans-serif; color: #1b2530; background: #fff }
h2 { margin: 2rem 0 0.5rem; font-size: 1.1rem }
p { margin: 0.4rem 0 }
section table { border-collapse: collapse }
section :is(th, td) { padding: 0.3rem 1.5rem 0.3rem 0; border-bottom: 1px solid #e1e6eb; text-align: left; vertical-align: top }
th { color: #5b6876; font-weight: 500 }
p, td { overflow-wrap: break-word }
section td { max-width: 28vw }
section td:last-child { max-width: none; min-width: 11rem; overflow-wrap: anywhere }
section .figure { text-align: right; font-variant-numeric: tabular-nums }
section { overflow-x: auto }
/* A narrow screen has no room for columns, so each row becomes a list of its cells, with their headings beside them. */
@media (max-width: 44rem) {
  section :is(table, tbody, tr) { display: block }
  section tr { padding: 0.4rem 0; border-bottom: 1px solid #e1e6eb }
  section td { display: grid; grid-template-columns: 6rem minmax(0, 1fr); gap: 0.5rem; max-width: none; padding: 0; border: 0 }
  section td::before { content: attr(data-heading); color: #5b6876 }
  section td.figure { text-align: left }
  section :is(tr:first-child, td:empty) { display: none }
}`;

/** Each series is painted over a taller one, which stacks them. What shadows would refuse is the top of what is allowed. */
const DRAW_CHART = `
const element = document.getElementById("timeline");
const { barMs, bars } = JSON.parse(element.dataset.timeline);
const size = () => ({ width: element.clientWidth, height: 260 });
const timeOf = (atMs) => new Date(atMs).toISOString().slice(0, barMs < 60000 ? 19 : 16).replace("T", " ");
const layers = [
  ["refused", "refused", "#d9485a", (bar) => bar.allowed + bar.refused],
  ["would refuse", "wouldRefuse", "#e8b04b", (bar) => bar.allowed],
  ["allowed", "allowed", "#4aa3bd", (bar) => bar.allowed - bar.wouldRefuse],
].filter(([, field]) => field !== "wouldRefuse" || bars.some((bar) => bar.wouldRefuse > 0));
const series = ([label, field, fill]) => ({
  label, fill, width: 0, points: { show: false }, paths: uPlot.paths.bars({ size: [0.9, 60], align: 1 }),
  value: (_plot, _value, _series, at) =>
    (at === null ? bars.reduce((sum, bar) => sum + bar[field], 0) : bars[at][field]).toLocaleString("en"),
});
const plot = new uPlot({
  ...size(),
  ms: 1,
  padding: [10, 40, 0, 0],
  tzDate: (atMs) => uPlot.tzDate(new Date(atMs), "UTC"),
  scales: { x: { range: (_plot, min, max) => [min, max + barMs] }, y: { range: (_plot, _min, max) => [0, max * 1.05] } },
  axes: [{ space: 80, values: (_plot, ticks) => ticks.map((atMs) => timeOf(atMs).split(" ").reverse().join("\\n")) }, {}],
  series: [{ label: "UTC", value: (_plot, atMs) => (atMs === null ? "in all" : timeOf(atMs)) }, ...layers.map(series)],
}, [bars.map((bar) => bar.startMs), ...layers.map(([, , , heightOf]) => bars.map(heightOf))], element);
addEventListener("resize", () => plot.setSize(size()));`;

const fileOfChartLibrary = (name: string) =>
  raw(readFileSync(createRequire(import.meta.url).resolve(`uplot/dist/${name}`), "utf8"));

/** The report as one page that loads nothing. The `html` tag escapes every value that it is given. */
export function pageOf(report: Report): string {
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>Weir replay</title>
<style>${fileOfChartLibrary("uPlot.min.css")}${raw(STYLE)}</style>
<h1>Weir replay</h1>
${summaryOf(report).map(paragraph)}
<h2>Requests, with ${formatDuration(report.timeline.barMs)} to a bar</h2>
<div id="timeline" data-timeline="${JSON.stringify(report.timeline)}"></div>
${sectionsOf(report).map(section)}
<script>${fileOfChartLibrary("uPlot.iife.min.js")}${raw(DRAW_CHART)}</script>
</html>
`.toString();
}

const paragraph = (text: string) => html`<p>${plainText(text)}</p>`;

function section({ title, rows: [headings, ...rows] = [], notes = [] }: Section) {
  const classOf = (column: number) => (typeof rows[0]?.[column] === "number" ? "figure" : "text");
  const textOf = (cell: Cell) => (typeof cell === "number" ? formatCount(cell) : plainText(cell));
  const table =
    headings &&
    html`<table>
<tr>${headings.map((cell, at) => html`<th class="${classOf(at)}">${cell}</th>`)}</tr>
${rows.map((row) => html`<tr>${row.map((cell, at) => html`<td class="${classOf(at)}" data-heading="${headings[at]}">${textOf(cell)}</td>`)}</tr>\n`)}</table>`;
  return html`<section><h2>${title}</h2>${table}${notes.map(paragraph)}</section>\n`;
}
