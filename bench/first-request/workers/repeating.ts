import { KeyObject as RealKeyObject, MonitorObject as RealMonitorObject } from "../../../src/index.ts";
import type { Report } from "../../../src/monitor/protocol.ts";

/*
 * One workerd has one thread, so the objects' CPU time cannot be told from the front's. These objects work out an answer
 * once and then repeat it, which leaves on their side only what the runtime spends on taking a call.
 */

let replies: string | undefined;
const newsByRequests = new Map<number, Awaited<ReturnType<RealMonitorObject["report"]>>>();

export class KeyObject extends RealKeyObject {
  override async run(commandsJson: string) {
    replies ??= await super.run(commandsJson);
    return replies;
  }
}

export class MonitorObject extends RealMonitorObject {
  /** A call for news counts no request, and is answered differently from a report that does. */
  override async report(report: Report) {
    const { allowed } = report.summary.totals;
    const news = newsByRequests.get(allowed) ?? (await super.report(report));
    newsByRequests.set(allowed, news);
    return news;
  }
}

export default {};
