import type { Config } from "../../config/config.ts";
import { TopList } from "../../monitor/top-list.ts";
import type { Logs } from "../logs/read-logs.ts";
import { costOf } from "./cost.ts";
import { CountingMonitor } from "./counting-monitor.ts";
import { Middlemen } from "./middlemen.ts";
import { Replayer } from "./replayer.ts";
import { Scoreboard } from "./scoreboard.ts";
import { Timeline } from "./timeline.ts";

const MAX_BARS = 400;
const LISTED_HOSTS = 5;
const NO_RULES = 'The configuration has no rules, so nothing is counted. "weir suggest" proposes some.';

/** What `weir replay --json` prints. */
export type Report = Awaited<ReturnType<typeof replay>>;

export async function replay({ reading, batches }: Logs, config: Config) {
  const timeline = new Timeline(MAX_BARS);
  const scoreboard = new Scoreboard(config);
  const middlemen = new Middlemen(config.settings);
  const unknownHosts = new TopList(10 * LISTED_HOSTS);
  const monitor = new CountingMonitor();
  const replayer = new Replayer(config, (outcome) => {
    const { entry, route, isAllowed } = outcome;
    const wouldRefuse = scoreboard.count(outcome);
    timeline.add(entry.atMs, Number(isAllowed), Number(!isAllowed), Number(wouldRefuse));
    middlemen.count(route.visitor, entry);
    if (route.outcome === "reject" && route.status === 404) unknownHosts.add(entry.host ?? "");
    if (config.settings.monitor) monitor.count(outcome);
  });
  await replayer.replay(batches);

  const { lines, skipped, skips, formats } = reading;
  if (lines === 0) throw new Error("Every log is empty.");
  if (lines === skipped) throw new Error(`No line of the logs is a request. The first: ${skips[0]?.cause}.`);
  const { firstMs, lastMs, barMs, bars } = timeline;
  return {
    lines,
    skipped,
    firstAt: new Date(firstMs).toISOString(),
    lastAt: new Date(lastMs).toISOString(),
    ...scoreboard.report(),
    cost: costOf(lines - skipped, [replayer.objects.use, monitor.use], lastMs - firstMs),
    warnings: [
      ...(config.rules.length > 0 ? [] : [NO_RULES]),
      ...aboutHosts(unknownHosts),
      ...middlemen.warnings(),
    ],
    formats,
    skips,
    timeline: { barMs, bars },
  };
}

function aboutHosts(unknown: TopList): string[] {
  const hosts = unknown.top(LISTED_HOSTS).map(([host]) => host);
  return hosts.length > 0
    ? [`ORIGIN has no entry for ${hosts.join(", ")}, so those requests are rejected with 404.`]
    : [];
}
