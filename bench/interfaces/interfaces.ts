import { launchBrowser } from "../../harness/browser.ts";
import { format, section } from "../figures.ts";
import type { Findings } from "../targets.ts";
import { dashboard, fillSites, listOverrides, stats } from "./admin.ts";
import { checkAll, client, ids, jsonApi, rpc, slots } from "./checks.ts";
import { command } from "./command.ts";
import { bodies, tokens } from "./keys.ts";
import { openStage, type Stage } from "./stage.ts";
import { type Trial, time } from "./trial.ts";

const METHOD =
  "Each figure is the median time of one use, in ms, with one under way at a time. workerd's CPU time for it, the " +
  "objects' included, is in brackets. A floor is given the large input.";

/** Times everything that users call, on a small and a large input. It throws if an answer is wrong. */
export async function measureInterfaces(): Promise<Findings> {
  const stage = await openStage();
  const rows: string[][] = [];
  try {
    for await (const trial of trialsOn(stage)) {
      console.error(`timing: ${trial.name}`);
      const [small = "", large = "", floor = ""] = (await time(trial, stage.runtime.pid)).map(
        ({ label, ms, cpuMs }) =>
          `${label}: ${format(ms, 2)}${trial.isOutside ? "" : ` (${format(cpuMs, 2)})`}`,
      );
      rows.push([trial.name, small, large, floor]);
    }
  } catch (cause) {
    throw new Error(
      `an interface failed, and workerd last logged: ${stage.runtime.logs.slice(-3).join("\n")}`,
      { cause },
    );
  } finally {
    await stage.close();
  }
  return {
    section: section("Interfaces", ["Interface", "Small", "Large", "Floor"], rows, METHOD),
    isMet: true,
  };
}

/** Each is made just before its turn. Those with a thousand objects come last, as evicting them would slow the rest. */
async function* trialsOn(stage: Stage): AsyncIterable<Trial> {
  yield jsonApi(stage);
  yield rpc(stage);
  yield client(stage);
  for (const parallel of [false, true]) yield checkAll(stage, parallel);
  yield ids(stage);
  yield slots(stage);
  for (const algorithm of ["HS256", "RS256"] as const) yield tokens(stage, algorithm);
  for (const kind of ["form", "JSON", "multipart"] as const) yield bodies(stage, kind);
  yield command(stage);

  await fillSites(stage);
  yield stats(stage);
  yield listOverrides(stage);
  const browser = await launchBrowser();
  try {
    yield dashboard(stage, browser);
  } finally {
    await browser.close();
  }
}
