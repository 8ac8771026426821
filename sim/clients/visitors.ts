import { sleep } from "../../src/clock.ts";
import type { Config } from "../../src/config/config.ts";
import { LiveControls } from "../../src/controls/live-controls.ts";
import type { Context } from "../../src/limiter/backend.ts";
import { Reporter } from "../../src/monitor/reporter.ts";
import type { Decision } from "../../src/operations/answers.ts";
import { type ProxyParts, proxy } from "../../src/proxy/proxy.ts";
import { isCounting } from "../../src/rules/rule.ts";
import type { Part } from "../history.ts";
import type { Isolate, World } from "../world/world.ts";
import { withOrigin } from "./origin.ts";
import { type Patience, Watch } from "./watch.ts";

export interface Visitor {
  address: string;
  /** A visitor with an account is logging in. Its number travels as the ASN, since other keys need a real hash. */
  account?: number;
}

/** The origin's statuses. Weir never answers with one of them itself. */
const [OK, WRONG_PASSWORD] = [200, 401];

/**
 * Sends a request through the real proxy. `decided` gives the decisions when the proxy reports them, and `answered` the
 * status that the visitor gets. Both reject if the visitor leaves before it is decided.
 */
export function throughProxy(
  parts: ProxyParts,
  { address, account }: Visitor,
  origin = async () => OK,
  signal?: AbortSignal,
) {
  const url = `https://example.com/${account ? "login" : ""}`;
  const request = new Request(url, { headers: { "CF-Connecting-IP": address }, signal });
  let [resolve, reject] = [(_decisions: Decision[]) => {}, (_reason: unknown) => {}];
  const decided = new Promise<Decision[]>((...settlers) => ([resolve, reject] = settlers));
  const reporter = {
    record(...report: Parameters<Reporter["record"]>) {
      parts.reporter.record(...report);
      resolve(report[0]);
    },
    recordCall: (called) => parts.reporter.recordCall(called),
    recordGivenBack: (policy) => parts.reporter.recordGivenBack(policy),
  } as Reporter;
  const config = withOrigin(parts.config);
  const answered = proxy(Object.assign(request, { cf: { asn: account, origin } }), {
    ...parts,
    config,
    reporter,
  }).then(({ status }) => status);
  answered.catch(reject);
  return { decided, answered };
}

/** The parts of a proxy that has no monitor, and so no controls. */
export function unmonitored(config: Config, { backend, host }: Context): ProxyParts {
  const controls = new LiveControls(host, withOrigin(config));
  return { config, backend, host, controls, reporter: new Reporter(host, undefined, controls) };
}

/** One request to a site that has no monitor, with its history. */
export async function visit(world: World, isolate: Isolate, visitor: Visitor, patienceMs: Patience) {
  const { random } = world;
  const { config, host } = isolate;
  const parts = partsOf(isolate, visitor);
  const attempt = parts.find(({ policy }) => policy === "logins");
  const watch = new Watch(world, isolate, attempt ? "login" : "visit", parts, patienceMs);
  async function origin(): Promise<number> {
    if (!attempt) return OK;
    await sleep(host, random.upTo(500));
    const status = random.pick([OK, WRONG_PASSWORD]);
    if (status === OK) attempt.finalCost = 0;
    return status;
  }

  const { decided, answered } = throughProxy(
    unmonitored(config, watch.context),
    visitor,
    origin,
    watch.signal,
  );
  const isGranted = await watch.follow(
    decided.then((decisions) =>
      parts.map((part) => decisions.find(({ policy, key }) => policy === part.policy && key === part.key)),
    ),
  );
  if (watch.request.outcome === "left") return;
  if (isGranted) await watch.close(() => answered);
  const status = await answered;
  if (!(isGranted ? [OK, WRONG_PASSWORD] : [429, 503]).includes(status))
    throw new Error(`a request that was ${watch.request.outcome} was answered with ${status}`);
}

/** What the scenario's rules must count a request under. */
function partsOf({ config }: Isolate, { address, account }: Visitor): Part[] {
  const keys: Record<string, string | undefined> = {
    address: `ip:${address}`,
    logins: account ? `asn:${account}` : undefined,
    site: "global",
  };
  return config.rules
    .filter(isCounting)
    .flatMap(({ policies, maxWaitMs }) => policies.map(({ name }) => ({ policy: name, maxWaitMs })))
    .flatMap(({ policy, maxWaitMs }) =>
      keys[policy] ? { key: keys[policy], policy, cost: 1, maxWaitMs } : [],
    );
}
