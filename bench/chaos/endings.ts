import { type IncomingMessage, request, type ServerResponse } from "node:http";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { bundle } from "../../harness/bundle.ts";
import { startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { Random } from "../../sim/random.ts";
import { inParallel } from "./caller.ts";
import type { Findings, Scenario } from "./scenario.ts";

const LIMIT = 2;
const ADDRESSES = Array.from({ length: 8 }, (_, index) => `192.0.2.${index + 1}`);
const CLIENTS = 24;
const ORIGIN_TIMEOUT_MS = 250;
const HANG_MS = 20_000;

/** What the origin does. Like most servers, it does not notice that a client has gone until it has begun to answer. */
const WORKS = ["page", "stream", "error", "reset", "broken body", "late"] as const;
/** The middleware has no `originTimeout` to end these. */
const PROXY_WORKS = ["silent stream", "upload", "stalled upload"] as const;
const LEAVINGS = ["never", "at random", "on arrival", "before the first byte", "at the first byte"] as const;

/** One request. The seed fixes all of this, but not how the requests interleave. */
interface Visit {
  front: "proxy" | "line" | "app";
  address: string;
  work: (typeof WORKS)[number] | (typeof PROXY_WORKS)[number];
  workMs: number;
  leaves: (typeof LEAVINGS)[number];
  stayMs: number;
  resets: boolean;
  /** Makes the client leave, if this is its moment. */
  reach?(moment: Visit["leaves"]): void;
}

function drawVisit(random: Random): Visit {
  const front = random.pick(["proxy", "line", "line", "app"] as const);
  return {
    front,
    address: random.pick(ADDRESSES),
    work: random.pick(front === "app" ? WORKS : [...WORKS, ...PROXY_WORKS, "page", "stream"]),
    workMs: random.upTo(20),
    leaves: random.pick(LEAVINGS),
    stayMs: random.integer(0, 40),
    resets: random.chance(0.5),
  };
}

export const endings: Scenario = {
  title: "requests that end in every way leave no slot held, and never put more at the origin than the limit",
  run: (findings, isShort) => runEndings(findings, isShort ? 1000 : 10_000, 1),
};

export async function runEndings(findings: Findings, count: number, seed: number): Promise<void> {
  const random = new Random(seed);
  const visits = Array.from({ length: count }, () => drawVisit(random));
  const atWork = new Map(ADDRESSES.map((address) => [address, 0]));
  const reached = new Set<Visit>();
  let most = 0;
  const origin = await startOrigin(async (incoming, response) => {
    const visit = visits[Number(incoming.url?.split("/")[2])] as Visit;
    const add = (change: number) => atWork.set(visit.address, (atWork.get(visit.address) ?? 0) + change);
    const hungUp = new Promise<void>((resolve) => {
      response.on("close", resolve);
      incoming.socket.once("end", resolve).once("error", resolve);
    });
    // A connection that was closed before this one opened may be reported just after it.
    await nextTurn();
    most = Math.max(most, ...add(1).values());
    reached.add(visit);
    await serve(visit, incoming, response, hungUp);
    add(-1);
  });
  // An origin's connection serves many requests, each of which listens to it.
  origin.server.on("connection", (socket) => socket.setMaxListeners(0));

  // No slot runs out by itself during the run.
  const POLICIES = { slots: { algorithm: "concurrency", limit: LIMIT, maxHold: "1h" } };
  const RULES = [
    { policy: "slots", path: "/proxy/*" },
    { policy: "slots", path: "/line/*", maxWait: "1s" },
  ];
  const SETTINGS = { timeout: "30s", originTimeout: `${ORIGIN_TIMEOUT_MS}ms` };
  const runtime = await Runtime.start({
    ...(await weir({ ORIGIN: origin.url, POLICIES, RULES, SETTINGS, SEED: seed })),
    script: await bundle("bench/chaos/workers/unreleasing.ts"),
    serviceBindings: { WEIR: { name: "weir", entrypoint: "Limiter" } },
  });
  try {
    const outcomes = new Map<string, number>();
    await inParallel(CLIENTS, count, async (turn) => {
      const outcome = await send(runtime.url, turn, visits[turn] as Visit);
      outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
      return outcome !== "hung";
    });
    const held = await slotsLeftHeld(runtime);
    const failedReleases = Number(await (await fetch(`${runtime.url}/failed-releases`)).text());
    const seen = new Set([...reached].flatMap(({ front, work, leaves }) => [front, work, leaves]));
    const unseen = [...WORKS, ...PROXY_WORKS, ...LEAVINGS].filter((way) => !seen.has(way));
    const failure = runtime.logs.find((line) => /"event":"(internal-error|degraded)"/.test(line));

    findings.require(held === 0, `${held} slots were left held`);
    findings.require(
      most === LIMIT,
      `the origin had up to ${most} at work for a key, under a limit of ${LIMIT}`,
    );
    findings.require(!outcomes.has("hung"), `${outcomes.get("hung")} requests hung`);
    findings.require(failure === undefined, `the Worker failed: ${failure}`);
    findings.require(unseen.length === 0, `no request that reached the origin was: ${unseen.join(", ")}`);
    findings.require(failedReleases > 0, "no release failed");
    findings.note(
      `${count} requests of seed ${seed}: ${reached.size} reached the origin, ${failedReleases} releases failed`,
    );
    findings.note(Array.from(outcomes, ([outcome, times]) => `${times} × ${outcome}`).join(", "));
  } finally {
    await runtime.stop();
    await origin.stop();
  }
}

/** Resolves as the origin stops working on the visit. */
async function serve(
  visit: Visit,
  incoming: IncomingMessage,
  response: ServerResponse,
  hungUp: Promise<void>,
) {
  const { work, workMs } = visit;
  visit.reach?.("on arrival");
  await Promise.race([new Promise((resolve) => incoming.resume().on("end", resolve)), hungUp]);
  if (!incoming.complete) return;
  await sleep(work === "late" ? ORIGIN_TIMEOUT_MS + 4 * workMs : workMs);
  visit.reach?.("before the first byte");
  if (work === "reset") return void incoming.socket.resetAndDestroy();
  if (work === "error") response.statusCode = 500;
  if (work === "stream" || work === "silent stream" || work === "broken body") {
    response.write("first");
    const flowing = work === "stream" ? setInterval(() => response.write("more"), 3) : undefined;
    // A stream whose client leaves goes on until it is hung up on.
    const isEndless = work === "silent stream" || (work === "stream" && visit.leaves !== "never");
    await Promise.race(isEndless ? [hungUp] : [hungUp, sleep(workMs)]);
    clearInterval(flowing);
  }
  if (work === "broken body") response.destroy();
  else response.end("done");
}

/** Resolves with the status, or with why there was none. */
function send(url: string, index: number, visit: Visit): Promise<string> {
  const { front, address, work } = visit;
  const isUpload = work.endsWith("upload");
  const timers: NodeJS.Timeout[] = [];
  return new Promise<string>((resolve) => {
    const headers = {
      "CF-Connecting-IP": address,
      ...(isUpload && index % 2 === 0 && { "Content-Length": 8 }),
    };
    const outgoing = request(`${url}/${front}/${index}`, {
      method: isUpload ? "POST" : "GET",
      headers,
      agent: false,
    });
    function leave(outcome: string): void {
      resolve(outcome);
      if (visit.resets && outgoing.socket?.connecting === false) outgoing.socket.resetAndDestroy();
      else outgoing.destroy();
    }
    visit.reach = (moment) => void (moment === visit.leaves && leave("left"));
    timers.push(setTimeout(leave, HANG_MS, "hung"), setTimeout(visit.reach, visit.stayMs, "at random"));
    outgoing.on("error", () => resolve("cut off"));
    outgoing.on("response", (response) => {
      visit.reach?.("at the first byte");
      response.resume().on("close", () => resolve(response.complete ? `${response.statusCode}` : "cut off"));
    });
    if (isUpload) outgoing.write("half");
    else outgoing.end();
    if (work === "upload") timers.push(setTimeout(() => outgoing.end("rest"), visit.workMs));
  }).finally(() => timers.forEach(clearTimeout));
}

/** Gives the last requests time to end, and their releases time to be tried again. */
async function slotsLeftHeld(runtime: Runtime): Promise<number> {
  let held = 0;
  for (let waitedMs = 0, calmMs = 0; waitedMs < HANG_MS && calmMs <= 500; waitedMs += 100) {
    await sleep(100);
    const peeks = ADDRESSES.map((address) =>
      runtime.call<{ used: number }>("peek", { policy: "slots", key: `ip:${address}` }),
    );
    held = (await Promise.all(peeks)).reduce((sum, { used }) => sum + used, 0);
    // A client whose going was not noticed may still be in line for a slot.
    calmMs = held === 0 ? calmMs + 100 : 0;
  }
  return held;
}
