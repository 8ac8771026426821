import { setTimeout as sleep } from "node:timers/promises";
import type { Checkout } from "../../harness/release.ts";
import { Runtime } from "../../harness/runtime.ts";
import { builtFrom } from "../against.ts";
import { shipped } from "../contenders.ts";
import { format, percentile, section } from "../figures.ts";
import { startSite } from "../site.ts";
import { type Findings, judge, type Result } from "../targets.ts";
import { FIRST_USE_MS, ROUND_TRIP_MS } from "./delays.ts";
import { type Answer, type Counts, Deployment } from "./deployment.ts";
import { AFTERMATH_MS, LONG_SILENCE_MS, SCENES, type Scene } from "./scenes.ts";
import { VISITORS } from "./visits.ts";
import { exactly, failuresIn, percentWaited } from "./workload.ts";

const PAGE_MS = 100;

const METHOD =
  `The proxy has the shipped wrangler.toml with only \`ORIGIN\` set, and a real origin whose pages take ${PAGE_MS} ms. ` +
  `A call to a key's object or to the monitor takes ${ROUND_TRIP_MS} ms, and a key's first use ${FIRST_USE_MS} ms more. ` +
  "Visitors send Chrome's headers and keep their cookies. Every isolate but a new one has served a request before, and " +
  `the last three scenes follow ${LONG_SILENCE_MS / 1000} s of silence. A request waited if an object's answer reached ` +
  "its isolate before its call to the origin, or after the origin's answer. Calls and rows include the monitor's, and " +
  "an alarm counts as a call when it is set.";

/** What came of a scene. */
interface Played {
  scene: Scene;
  answers: Answer[];
  counts: Counts;
  /** The requests that the monitor was not told had met the scene's last policy, which is the brake if that is pulled. */
  unreported: number;
  hasPasses: boolean;
}

/** Measures the waits and the costs of a site that has set only `ORIGIN`. Another commit is judged, but cannot fail. */
export async function measureShipped({ checkout }: { checkout?: Checkout }): Promise<Findings> {
  const ours = await findingsOf();
  return checkout ? { ...ours, section: `${ours.section}\n\n${(await findingsOf(checkout)).section}` } : ours;
}

async function findingsOf(checkout?: Checkout): Promise<Findings> {
  const name = checkout ? `The file of ${checkout.commit.slice(0, 7)}` : "The shipped file";
  console.error(`at a distance: ${name}`);
  const played = await playAll(checkout);
  const results = played.flatMap(({ scene, answers, counts }) =>
    scene.results(answers, counts).map((result) => ({ work: scene.title, ...result })),
  );
  const targets = judge(`${name}, at ${ROUND_TRIP_MS} ms`, [...results, ...controlsOf(played)], METHOD);
  return { ...targets, section: `${targets.section}\n\n${detailsOf(`${name}, in detail`, played)}` };
}

/** The scenes are light enough to be played side by side in one workerd. */
async function playAll(checkout?: Checkout): Promise<Played[]> {
  const site = await startSite(PAGE_MS);
  const plans = SCENES.map((scene, index) => {
    const { change, isolates, newIsolates = 0 } = scene;
    const ours = shipped(site.url, change);
    const contender = checkout ? builtFrom(checkout, ours) : ours;
    return { scene, deployment: new Deployment(`scene-${index}`, contender, isolates + newIsolates) };
  });
  let runtime: Runtime | undefined;
  try {
    const workers = await Promise.all(plans.map(({ deployment }) => deployment.workers()));
    runtime = await Runtime.startWithoutDisk(...workers.flat());
    for (const { scene, deployment } of plans) await prepare(runtime, scene, deployment);
    return await Promise.all(
      plans.map(({ scene, deployment }) => play(runtime as Runtime, scene, deployment)),
    );
  } finally {
    await runtime?.stop();
    await site.stop();
  }
}

/** The first requests are from clients that the scene does not use. */
async function prepare(runtime: Runtime, { brake, isolates }: Scene, deployment: Deployment): Promise<void> {
  await deployment.call(runtime, "brake", { rate: brake ?? null });
  await Promise.all(
    Array.from({ length: isolates }, (_, isolate) => deployment.ask(runtime, VISITORS + isolate, isolate)),
  );
}

async function play(runtime: Runtime, scene: Scene, deployment: Deployment): Promise<Played> {
  await sleep(scene.silenceMs);
  await deployment.takeCounts(runtime);
  const answers: Answer[] = [];
  await scene.drive(async (client, isolate, _isOpening, part) => {
    answers.push(await deployment.ask(runtime, client, isolate, part));
  });
  await sleep(AFTERMATH_MS);
  const counts = await deployment.takeCounts(runtime);
  const { policies } = await deployment.call<{ policies: { policy: string; allowed: number }[] }>(
    runtime,
    "stats",
  );
  const reported = policies.find(({ policy }) => policy === (scene.brake ? "weir:brake" : "visitors"));
  const unreported = scene.isolates + answers.length - (reported?.allowed ?? 0);
  return { scene, answers, counts, unreported, hasPasses: deployment.cookies.size > 0 };
}

/** These show that the site was served, and that the monitor, the brake and overload control were at work. */
function controlsOf(played: Played[]): Result[] {
  const answers = played.flatMap((one) => one.answers);
  return [
    failuresIn(answers),
    { figure: "requests that were refused", value: answers.filter(({ isGranted }) => !isGranted).length },
    {
      figure: "requests missing from the monitor's counts, or the brake's",
      value: played.reduce((sum, { unreported }) => sum + Math.abs(unreported), 0),
    },
    {
      figure: "scenes in which no pass was given",
      value: played.filter(({ hasPasses }) => !hasPasses).length,
    },
  ].map((control) => ({ work: "all", ...control, target: exactly(0) }));
}

function detailsOf(heading: string, played: Played[]): string {
  return section(
    heading,
    [
      "Work",
      "Requests",
      "Waited, %",
      "Added ms: median, 99th percentile",
      "Calls",
      "Of those: the monitor's, alarms",
      "Rows",
      "Of those, the monitor's",
    ],
    played.map(({ scene, answers, counts: { calls, alarms, rows, monitor } }) => {
      const heldMs = answers.map((answer) => answer.heldMs).filter(Number.isFinite);
      return [
        scene.title,
        `${answers.length}`,
        format(percentWaited(answers)),
        [50, 99].map((percent) => Math.round(percentile(heldMs, percent))).join(", "),
        `${calls}`,
        `${monitor.calls}, ${alarms}`,
        `${rows}`,
        `${monitor.rows}`,
      ];
    }),
  );
}
