import { env as importedEnv } from "cloudflare:workers";
import { doubtAboutAlerts } from "../config/alerts.ts";
import { type Config, parseConfig, type Vars, type WorkerOptions } from "../config/config.ts";
import { trustOf } from "../config/jwt.ts";
import { NO_MONITOR_BINDING } from "../config/overload.ts";
import { doubtsAboutTokens } from "../config/token-length.ts";
import { controlHandlers } from "../controls/handlers.ts";
import { limiterHandlersUnder } from "../controls/limiter.ts";
import { LiveControls } from "../controls/live-controls.ts";
import { WeirError } from "../error.ts";
import { createVerifier } from "../jwt/verifier.ts";
import { keyAdminHandlers } from "../limiter/admin-handlers.ts";
import type { Context } from "../limiter/backend.ts";
import { connect } from "../limiter/connect.ts";
import { catchingMistakes } from "../limiter/mistakes.ts";
import type { Namespace } from "../limiter/namespace.ts";
import { workersHost as host } from "../limiter/workers-host.ts";
import { log, logOutage } from "../log.ts";
import type { Analytics } from "../monitor/analytics.ts";
import { callForUsers, monitorHandlers } from "../monitor/handlers.ts";
import { metricsText } from "../monitor/metrics.ts";
import type { MonitorCall } from "../monitor/protocol.ts";
import { askForNews, connectMonitor, Reporter } from "../monitor/reporter.ts";
import type { Decision } from "../operations/answers.ts";
import type { AdminOperations, Operations } from "../operations/interfaces.ts";
import { serve } from "../operations/serve.ts";
import { keyGuesser } from "../rules/suggest-keys.ts";
import type { VerifyToken } from "../rules/tokens.ts";
import { withAudit } from "./audit.ts";
import { describeConfig } from "./describe-config.ts";
import { explain } from "./explain.ts";

export interface Env extends Vars {
  KEYS: Namespace;
  MONITOR?: Namespace;
  ANALYTICS?: Analytics;
  API_TOKEN?: string;
  ADMIN_TOKEN?: string;
  READ_TOKEN?: string;
  ALERT_URL?: string;
  JWT_SECRET?: string;
}

/** The parts of a running Weir, put together once for each isolate. */
interface Parts extends Context {
  config: Config;
  monitor?: MonitorCall;
  controls: LiveControls;
  reporter: Reporter;
  verifyToken?: VerifyToken;
  /** An isolate that only proxies never makes this. */
  service?: Service;
}

/** The operations, as each token may use them. */
export interface Service {
  reporter: Reporter;
  api: Operations;
  admin: AdminOperations;
  /** What `READ_TOKEN` sees. The routes let it call only the operations that read. */
  read: AdminOperations;
  /** The text that Prometheus scrapes. */
  metrics(): Promise<string>;
}

const partsByOptions = new WeakMap<WorkerOptions, WeakMap<Env, Parts>>();
const configsAtLoad = new WeakMap<WorkerOptions, Config>();

/** Parsing would take much of a first request's CPU, of which the Free plan allows 10 ms. Loading has its own bound. */
export function parseAtLoad(options: WorkerOptions): Config | undefined {
  try {
    configsAtLoad.set(options, parseConfig(importedEnv, options));
  } catch {
    // A Worker must start even so. Its requests meet the same fault, and log it.
  }
  return configsAtLoad.get(options);
}

/** A Worker's own code may hand Weir another `env` than the one that it was loaded with. */
const isAsLoaded = (env: Env) =>
  Object.keys({ ...importedEnv, ...env }).every(
    (name) => Reflect.get(env, name) === Reflect.get(importedEnv, name),
  );

/** Throws a 500 under a bad configuration, whose cause goes to the log and not to visitors. */
export function partsOf(env: Env, options: WorkerOptions): Parts {
  const known = partsByOptions.get(options)?.get(env);
  if (known) return known;
  try {
    const parts = assemble(env, (isAsLoaded(env) && configsAtLoad.get(options)) || parseConfig(env, options));
    partsByOptions.set(options, (partsByOptions.get(options) ?? new WeakMap()).set(env, parts));
    return parts;
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
    logOutage("bad-configuration", error.message);
    throw new WeirError(500, "Weir's configuration is invalid. The Worker's log has the cause.");
  }
}

export function serviceOf(env: Env, options: WorkerOptions): Service {
  const parts = partsOf(env, options);
  parts.service ??= serveOperations(parts);
  return parts.service;
}

function assemble(env: Env, config: Config): Parts {
  const { settings } = config;
  if (!env.KEYS) throw new WeirError(500, "KEYS: expected a Durable Object binding to the class KeyObject");
  const trust = trustOf(config.rules, settings.jwt, env.JWT_SECRET);
  const verifyToken = trust && createVerifier(trust, host);
  for (const cause of [...config.doubts, ...doubtsAboutTokens(env)])
    log("error", "doubtful-configuration", { cause });
  const backend = connect(env.KEYS, settings, host);
  const monitor = settings.monitor && env.MONITOR ? connectMonitor(env.MONITOR, settings) : undefined;
  const alertDoubt = doubtAboutAlerts(env.ALERT_URL, monitor !== undefined);
  if (alertDoubt) log("error", "doubtful-configuration", { cause: alertDoubt });
  if (settings.overload && settings.monitor && !monitor)
    log("error", "doubtful-configuration", { cause: NO_MONITOR_BINDING });
  const controls = new LiveControls(host, config, monitor && askForNews(monitor));
  const reporter = new Reporter(host, monitor, controls, env.ANALYTICS, settings.alerts);
  return { config, backend, host, monitor, controls, reporter, verifyToken };
}

function serveOperations({ config, backend, monitor, controls, reporter, verifyToken }: Parts): Service {
  const { policies, settings } = config;
  const askMonitor = callForUsers(monitor);
  const onDecided = (decisions: Decision[]) => reporter.record(decisions);
  const limiter = (isAdmin: boolean) => limiterHandlersUnder(controls, { backend, host, isAdmin, onDecided });
  const configFor = (role: "admin" | "read") => async () =>
    describeConfig(config, await controls.refresh(), role);
  const parts = {
    backend,
    host,
    policies: controls.policies,
    rules: config.rules,
    guessKeys: keyGuesser(config),
  };
  const admin = withAudit(
    serve({
      ...catchingMistakes({ ...limiter(true), ...keyAdminHandlers(parts, () => controls.catchUp(0)) }, parts),
      ...monitorHandlers(askMonitor, controls, settings),
      ...controlHandlers(askMonitor, controls, config),
      explain: (request) => explain(request, { backend, host, controls, verifyToken }),
      getConfig: configFor("admin"),
    }),
    config,
  );
  return {
    reporter,
    api: serve(limiter(false)),
    admin,
    read: { ...admin, ...serve({ getConfig: configFor("read") }) },
    async metrics() {
      const history = await askMonitor((object) => object.history(0, { withCounters: true }));
      const names = policies.all.map(({ name }) => name);
      return metricsText(history, names, settings);
    },
  };
}
