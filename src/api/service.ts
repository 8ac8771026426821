import { doubtAboutAlerts } from "../config/alerts.ts";
import { type Config, parseConfig, type Vars, type WorkerOptions } from "../config/config.ts";
import { trustOf } from "../config/jwt.ts";
import { doubtsAboutTokens } from "../config/token-length.ts";
import { controlHandlers } from "../controls/handlers.ts";
import { limiterHandlersUnder } from "../controls/limiter.ts";
import { LiveControls } from "../controls/live-controls.ts";
import { WeirError } from "../error.ts";
import { createVerifier } from "../jwt/verifier.ts";
import { keyAdminHandlers } from "../limiter/admin-handlers.ts";
import type { Context } from "../limiter/backend.ts";
import { connect } from "../limiter/connect.ts";
import type { Namespace } from "../limiter/namespace.ts";
import { catchingSlips } from "../limiter/slips.ts";
import { workersHost as host } from "../limiter/workers-host.ts";
import { log, logOutage } from "../log.ts";
import type { Analytics } from "../monitor/analytics.ts";
import { callForUsers, monitorHandlers } from "../monitor/handlers.ts";
import { metricsText } from "../monitor/metrics.ts";
import { askForNews, connectMonitor, Reporter } from "../monitor/reporter.ts";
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
export interface Service extends Context {
  config: Config;
  controls: LiveControls;
  reporter: Reporter;
  verifyToken?: VerifyToken;
  api: Operations;
  admin: AdminOperations;
  /** What `READ_TOKEN` sees. The routes let it call only the operations that read. */
  read: AdminOperations;
  /** The text that Prometheus scrapes. */
  metrics(): Promise<string>;
}

const services = new WeakMap<WorkerOptions, WeakMap<Env, Service>>();

/** Throws a 500 under a bad configuration, whose cause goes to the log and not to visitors. */
export function serviceOf(env: Env, options: WorkerOptions): Service {
  const known = services.get(options)?.get(env);
  if (known) return known;
  try {
    const service = assemble(env, parseConfig(env, options));
    services.set(options, (services.get(options) ?? new WeakMap()).set(env, service));
    return service;
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
    logOutage("bad-configuration", error.message);
    throw new WeirError(500, "Weir's configuration is invalid. The Worker's log has the cause.");
  }
}

function assemble(env: Env, config: Config): Service {
  const { policies, settings } = config;
  if (!env.KEYS) throw new WeirError(500, "KEYS: expected a Durable Object binding to the class KeyObject");
  const trust = trustOf(config.rules, settings.jwt, env.JWT_SECRET);
  const verifyToken = trust && createVerifier(trust, host);
  for (const cause of [...config.doubts, ...doubtsAboutTokens(env)])
    log("error", "doubtful-configuration", { cause });
  const backend = connect(env.KEYS, settings, host);
  const monitor = settings.monitor && env.MONITOR ? connectMonitor(env.MONITOR, settings) : undefined;
  const alertDoubt = doubtAboutAlerts(env.ALERT_URL, monitor !== undefined);
  if (alertDoubt) log("error", "doubtful-configuration", { cause: alertDoubt });
  const askMonitor = callForUsers(monitor);
  const controls = new LiveControls(host, config, monitor && askForNews(monitor));
  const reporter = new Reporter(host, monitor, controls, env.ANALYTICS, settings.alerts);
  const limiter = (isAdmin: boolean) =>
    limiterHandlersUnder(controls, {
      backend,
      host,
      isAdmin,
      onDecided: (decisions) => reporter.record(decisions),
    });
  const configFor = (role: "admin" | "read") => async () =>
    describeConfig(config, await controls.refresh(), role);
  const readMoment = async () => ({
    controls: await controls.refresh(),
    nowMs: host.now(),
    draw: 0,
    verifyToken,
  });
  const parts = { backend, policies: controls.policies, rules: config.rules, guessKeys: keyGuesser(config) };
  const admin = withAudit(
    serve({
      ...catchingSlips({ ...limiter(true), ...keyAdminHandlers(parts, () => controls.catchUp(0)) }, parts),
      ...monitorHandlers(askMonitor, controls, settings.alerts),
      ...controlHandlers(askMonitor, controls, config),
      explain: (request) => explain(backend, request, readMoment),
      getConfig: configFor("admin"),
    }),
    config,
  );
  return {
    config,
    backend,
    host,
    controls,
    reporter,
    verifyToken,
    api: serve(limiter(false)),
    admin,
    read: { ...admin, ...serve({ getConfig: configFor("read") }) },
    async metrics() {
      const history = await askMonitor((object) => object.history(0, { withCounters: true }));
      return metricsText(
        history,
        policies.all.map(({ name }) => name),
        settings.alerts,
      );
    },
  };
}
