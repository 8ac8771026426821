import type { Fault, History, Part, Request } from "./history.ts";
import type { Pause } from "./notes.ts";
import type { Finding, Violation } from "./oracle/stories.ts";
import { START_MS } from "./world/world.ts";

const MAX_REQUESTS = 16;
const MAX_EVENTS = 30;
const MAX_FAULTS = 6;
/** Changes and faults are shown from this long before the first request. */
const LEAD_MS = 5000;

/** The requests that show a violation, with what else happened to the key around them. */
export function reportOnRequests(
  { key, message, requests }: Violation,
  { changes, faults }: History,
  pauses: Pause[] = [],
): string {
  const omitted = Math.max(0, requests.length - MAX_REQUESTS);
  const shown = requests.toSpliced(MAX_REQUESTS / 2, omitted);
  const fromMs = Math.min(...shown.map(({ startMs }) => startMs)) - LEAD_MS;
  const toMs = Math.max(...shown.map(({ startMs, endMs = startMs }) => endMs));
  const events: [atMs: number, text: string][] = [
    ...changes
      .filter((change) => change.key === key)
      .map(({ startMs, op, policy, durationMs }): [number, string] => [
        startMs,
        `admin: ${op} "${policy}"${op === "block" || op === "setRate" ? ` for ${durationMs} ms` : ""}`,
      ]),
    ...pauses.map(({ startMs, durationMs }): [number, string] => [startMs, `pause for ${durationMs} ms`]),
    ...faultsOf(key, faults),
  ];
  const lines = events.filter(([atMs]) => atMs >= fromMs && atMs <= toMs).slice(-MAX_REQUESTS);
  for (const request of shown) lines.push([request.startMs, describe(request, key)]);
  return [
    `key ${key}: ${message}`,
    ...inOrder(lines),
    ...(omitted > 0 ? [`${"".padStart(12)}  and ${omitted} more requests between these`] : []),
  ].join("\n");
}

/** What led up to a finding. */
export function reportOn({ key, message, atMs, events }: Finding, { faults }: History): string {
  const before = [
    ...events,
    ...faultsOf(key, faults)
      .filter(([faultMs]) => faultMs <= atMs)
      .slice(-MAX_FAULTS),
  ].filter(([eventMs]) => eventMs <= atMs);
  return [`key ${key}: ${message}`, ...inOrder(before).slice(-MAX_EVENTS)].join("\n");
}

const faultsOf = (key: string, faults: Fault[]) =>
  faults.filter((fault) => fault.key === key).map(({ atMs, kind }): [number, string] => [atMs, kind]);

const inOrder = (events: Finding["events"]) =>
  events.sort(([a], [b]) => a - b).map(([atMs, text]) => `${seconds(atMs).padStart(12)}  ${text}`);

const seconds = (atMs: number) => `${((atMs - START_MS) / 1000).toFixed(3)} s`;

function describe({ kind, id, isolate, parts, heldMs, outcome, endMs }: Request, key: string): string {
  const asked = parts.filter((part) => part.key === key).map(describePart);
  const held = heldMs > 0 ? `held ${Math.round(heldMs)} ms, ` : "";
  const end = endMs === undefined ? "its isolate died" : `${outcome} at ${seconds(endMs)}`;
  return `${id ?? kind} in isolate ${isolate}: ${asked.join(" and ")}; ${held}${end}`;
}

function describePart({ policy, client, cost, finalCost, decision }: Part): string {
  const notes = [
    client && `client ${client}`,
    decision && `limit ${decision.limit}`,
    decision?.reason && `${decision.reason} for ${decision.retryAfterMs} ms`,
    decision?.replayed && "replayed",
    decision?.degraded && "degraded",
    decision?.estimated && "estimated",
    finalCost !== undefined && `in the end ${finalCost}`,
  ];
  return `${cost} of "${policy}" (${notes.filter(Boolean).join(", ")})`;
}
