import { ANY_HOST, splitByOrigin } from "../by-origin.ts";
import type { Config } from "../config/config.ts";
import { LiveControls } from "../controls/live-controls.ts";
import { execute } from "../engine/execute.ts";
import { KeyState } from "../engine/key-state.ts";
import { decodeCommands, encodeReplies } from "../engine/wire.ts";
import { connect } from "../limiter/connect.ts";
import { plainHost } from "../limiter/host.ts";
import type { Namespace } from "../limiter/namespace.ts";
import type { MonitorCall, MonitorProtocol } from "../monitor/protocol.ts";
import { askForNews, Reporter } from "../monitor/reporter.ts";
import { proxy } from "./proxy.ts";

/** V8 compiles a function when it first runs, and a regular expression once more when it runs again. */
const REHEARSALS = 2;

const PAGE_HEADERS = {
  "CF-Connecting-IP": "192.0.2.1",
  Accept: "text/html",
  Referer: "https://weir.invalid/",
};

/**
 * Runs an imagined page through the proxy while the Worker loads, as compiling that code would take most of the CPU that
 * a first request is allowed. The objects, the monitor, the origin and the clock are stand-ins, so nothing is called,
 * counted or logged.
 */
export async function rehearse(config: Config): Promise<void> {
  for (let done = 0; done < REHEARSALS; done++) await visitNewIsolate(config);
}

async function visitNewIsolate(configured: Config): Promise<void> {
  const timers = new Set<() => void>();
  const after = (_durationMs: number, action: () => void) => {
    timers.add(action);
    return () => void timers.delete(action);
  };
  const host = plainHost({ now: () => 0, after }, () => 0);
  const run = async (json: string) =>
    encodeReplies(decodeCommands(json).map((command) => execute(new KeyState(host.random), command, 0)));
  const keys: Namespace = { getByName: () => ({ run }), jurisdiction: () => keys };
  const news = { secret: "rehearsal", lateAfterMs: [] };
  const [load, loads] = splitByOrigin(configured.origins.map(({ name }) => [name, news]));
  const report = async () => ({ intervalMs: 0, load, loads });
  const monitor: MonitorCall = (ask) => ask({ report } as unknown as MonitorProtocol);
  const binding = { fetch: async () => new Response() };
  // Every entry takes the imagined page's host too, so that a table with no "*" does not answer it with 404.
  const origins = configured.origins.map((one) => ({ ...one, hosts: [...one.hosts, ANY_HOST], binding }));
  const config = { ...configured, origins };

  const backend = connect(keys, config.settings, host);
  const controls = new LiveControls(host, config, askForNews(monitor));
  const parts = { config, backend, host, controls, reporter: new Reporter(host, monitor, controls) };
  await proxy(new Request("https://weir.invalid/page", { headers: PAGE_HEADERS }), parts);
  // These tell the key's object and the monitor of the request.
  for (const action of [...timers]) action();
}
