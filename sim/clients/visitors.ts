import { sleep } from "../../src/clock.ts";
import { decide } from "../../src/limiter/decide.ts";
import { toDecision } from "../../src/limiter/decision.ts";
import { AddressSet } from "../../src/rules/address-set.ts";
import { refundsOf } from "../../src/rules/attempts.ts";
import { routeOf } from "../../src/rules/route.ts";
import type { Part } from "../history.ts";
import type { Isolate, World } from "../world/world.ts";
import { type Patience, Watch } from "./watch.ts";

const NO_CONTROLS = { bans: new AddressSet([]) };

export interface Visitor {
  headers: Headers;
  /** A visitor with an account is logging in. Its number travels as the ASN, since other keys need a real hash. */
  account?: number;
}

export function factsOf({ headers, account }: Visitor) {
  const url = `https://example.com/${account ? "login" : ""}`;
  return { method: "GET", url, headers, network: { asn: account }, hasBody: false, readBody: Promise.reject };
}

/** One request to the site, as the proxy handles it: the plan, its checks, the origin, and what is given back. */
export async function visit(world: World, isolate: Isolate, visitor: Visitor, patienceMs: Patience) {
  const { random } = world;
  const { headers, account } = visitor;
  const plan = await routeOf(factsOf(visitor), isolate.config, {
    controls: NO_CONTROLS,
    nowMs: isolate.host.now(),
    draw: 0,
  });
  if (plan.outcome !== "forward") throw new Error(`the plan turns a visitor away: ${plan.cause}`);

  const checks = plan.limits.map(({ check }) => check);
  const parts = checks.map(
    ({ key, policy, cost, maxWaitMs = 0 }): Part => ({ key, policy, cost, maxWaitMs }),
  );
  const watch = new Watch(world, isolate, account ? "login" : "visit", parts, patienceMs);
  const deciding = decide(watch.context, checks, { hold: { signal: watch.signal } });
  const decisions = deciding.then(({ byCheck }) =>
    checks.map((check) => {
      const decision = byCheck.get(check);
      return decision && toDecision(check, decision);
    }),
  );
  const attempt = plan.limits.find(({ check }) => check.provisional);
  if (!(await watch.follow(decisions)) || !attempt) return;

  await watch.close(async () => {
    await sleep(isolate.host, random.upTo(500));
    const status = random.pick([200, 401]);
    if (status === 200) (parts[checks.indexOf(attempt.check)] as Part).finalCost = 0;
    const refund = refundsOf([attempt], [{ status, headers }]).get(attempt.check);
    await (await deciding).settle((check) => (check === attempt.check ? refund : undefined));
  });
}
