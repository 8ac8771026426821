import { findProgram } from "../../harness/apps/programs.ts";
import { checkOutRival } from "../against.ts";
import { orExit } from "../command-line.ts";
import { describeMachine } from "../machine.ts";
import { isPeer, peer, shippedWeir, UNGUARDED, versionOf } from "./contenders.ts";
import { startDjangoSite } from "./django.ts";
import { readOptions, USAGE } from "./options.ts";
import { conditionsOf, missesOf, stormsTable } from "./report.ts";
import { type Outcome, playOverHttp, type Run } from "./run.ts";
import { startModelSite } from "./sites.ts";

/* Prints its report as Markdown on standard output, and its progress and missed targets on standard error. */

const { storms, seeds, against, isBeforeDjango, ...options } = await orExit(readOptions, USAGE);
if (isBeforeDjango) await orExit(() => findProgram("django-admin"));
const versions = await orExit(() => Promise.all(options.contenders.filter(isPeer).map(versionOf)));
const machine = describeMachine(versions);
const checkout = await orExit(() => (against ? checkOutRival(against) : undefined));

const weir = shippedWeir();
const byName = { weir, nginx: peer("nginx"), haproxy: peer("haproxy"), nothing: UNGUARDED };
const contenders = options.contenders.map((name) => byName[name]);
if (checkout) contenders.push(shippedWeir(checkout));

const startSite = isBeforeDjango ? startDjangoSite : startModelSite;
const outcomes: Outcome[] = [];
try {
  for (const batch of seeds.flatMap(batchesOf)) {
    const namesOf = (nameOf: (run: Run) => unknown) => [...new Set(batch.map(nameOf))].join(", ");
    console.error(`${namesOf((run) => run.contender.label)}: ${namesOf((run) => run.storm)}`);
    const playing = batch.map((run) => playOverHttp(run, startSite));
    // If one run fails, the others must still get to stop their proxies.
    await Promise.allSettled(playing);
    outcomes.push(...(await Promise.all(playing)));
  }
} finally {
  await checkout?.remove();
}

const rounds =
  seeds.length > 1 ? `Seeds ${seeds.join(", ")}: the median, and the worst in brackets` : `Seed ${seeds[0]}`;
console.log(
  `${stormsTable(outcomes, storms, contenders)}\n\n- ${rounds}\n${conditionsOf(outcomes)}\n${machine}`,
);
const misses = outcomes.filter(({ contender }) => contender === weir).flatMap(missesOf);
for (const miss of misses) console.error(`MISSED: ${miss}`);
if (misses.length > 0) process.exitCode = 1;

/** The runs of a batch are played side by side. workerd and Django each need a core to themselves. */
function batchesOf(seed: number): Run[][] {
  const runs = storms.flatMap((storm) => contenders.map((contender) => ({ storm, contender, seed })));
  const light = runs.filter(({ contender }) => contender.isLight && !isBeforeDjango);
  const heavy = runs.filter((run) => !light.includes(run));
  return [light, ...heavy.map((run) => [run])].filter((batch) => batch.length > 0);
}
