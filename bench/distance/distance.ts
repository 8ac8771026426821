import { type Findings, judge, type Result } from "../targets.ts";
import { busyKey } from "./busy-key.ts";
import { LABELS } from "./contenders.ts";
import { ROUND_TRIP_MS } from "./delays.ts";
import { flood } from "./flood.ts";
import { loneRequests } from "./lone-requests.ts";
import { distanceSection } from "./report.ts";
import { runTrials } from "./trials.ts";
import { scatteredVisits, visits } from "./visits.ts";
import { exactly, failuresIn, type Trials, type Workload } from "./workload.ts";

/** The workloads of a stage are light enough to run side by side. */
const STAGES = [[visits], [scatteredVisits, loneRequests], [busyKey], [flood]];
/** A timer may fire a millisecond early by another clock, and a round trip has two. */
const TIMER_SLACK_MS = 5;

/** Measures what a round trip to the objects costs each contender. */
export async function measureDistance(): Promise<Findings> {
  const measured: [Workload, Trials][] = [];
  for (const workloads of STAGES) {
    console.error(`at a distance: ${workloads.map(({ title }) => title).join(", ")}`);
    measured.push(...(await runTrials(workloads)));
  }
  const results = measured.flatMap(([{ title, results }, trials]) =>
    results(trials).map((result) => ({ work: title, ...result })),
  );
  const targets = judge("Targets at a distance", [
    ...results,
    ...controlsOf(measured.map(([, trials]) => trials)),
  ]);
  return { ...targets, section: `${distanceSection(measured)}\n\n${targets.section}` };
}

/** These show that the figures mean what they say. The peer calls its object for every request, so it must be seen to wait. */
function controlsOf(all: Trials[]): Result[] {
  const answers = all.flatMap((trials) => Object.values(trials).flatMap((trial) => trial.answers));
  const unseen = all
    .flatMap(({ peer }) => peer.answers)
    .filter(({ hasWaited, heldMs }) => !hasWaited || heldMs < ROUND_TRIP_MS - TIMER_SLACK_MS);
  return [
    failuresIn(answers),
    { figure: `${LABELS.peer}: requests not seen to wait a round trip`, value: unseen.length },
  ].map((control) => ({ work: "all", ...control, target: exactly(0) }));
}
