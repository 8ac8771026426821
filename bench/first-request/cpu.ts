import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { bundle, ROOT } from "../../harness/bundle.ts";
import { startOrigin } from "../../harness/origin.ts";
import { Runtime, type WorkerSpec, weir } from "../../harness/runtime.ts";
import { shippedVars } from "../../harness/shipped.ts";
import { median, withSpread } from "../figures.ts";
import { type Findings, judge, type Result } from "../targets.ts";

/** The Free plan allows a request 10 ms. */
const MAX_CPU_MS = 5;
const ROUNDS = 9;
/** By then the key's object has heard of a request, and the monitor has had its report. */
const AFTERMATH_MS = 1400;
/** The warm isolate gets this many, and the objects then have the answers that they repeat. */
const WARM_UP_VISITS = 2;

const METHOD =
  "This is the time of workerd's thread for one page and the calls that follow it, on the script that wrangler would " +
  "deploy. The objects repeat an answer that they worked out earlier, so only the runtime's taking of their calls is " +
  `included. Each figure is the median of ${ROUNDS} isolates, with the lowest and the highest.`;

const PAGE_HEADERS = {
  "CF-Connecting-IP": "192.0.2.7",
  Accept: "text/html,application/xhtml+xml,*/*;q=0.8",
  "Accept-Language": "en-GB,en;q=0.9",
  "User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
  "Sec-Fetch-Dest": "document",
};

/**
 * The CPU time of an isolate's first proxied request under the shipped wrangler.toml, with the work that follows its
 * answer. Each round has new Workers, whose scripts are loaded before the first round begins. `root` may be another
 * commit's checkout.
 */
export async function measureFirstRequest(root = ROOT): Promise<Findings> {
  console.error("measuring first requests");
  const origin = await startOrigin((_request, response) =>
    response.setHeader("Content-Type", "text/html").end("<h1>Hello</h1>"),
  );
  const vars = { ...shippedVars(root), ORIGIN: origin.url };
  const [script, objects, passThrough] = await Promise.all([
    deployedScript(root),
    bundle("bench/first-request/workers/repeating.ts"),
    bundle("bench/workers/pass-through.ts"),
  ]);
  const front = async (name: string) => ({ ...(await weir(vars, { name, objectsOf: "objects" })), script });
  const rounds = Array.from({ length: ROUNDS }, (_, round) => round);
  const workers: WorkerSpec[] = [
    await front("warm"),
    { ...(await weir({}, { name: "objects" })), script: objects },
  ];
  for (const round of rounds) {
    workers.push(await front(`new-${round}`));
    workers.push({ name: `plain-${round}`, script: passThrough, bindings: { ORIGIN: origin.url } });
  }

  const runtime = await Runtime.startWithoutDisk(...workers);
  try {
    for (let visits = 0; visits < WARM_UP_VISITS; visits++) await cpuMsOfVisit(runtime, "warm");
    const cpuMs = { new: [] as number[], warm: [] as number[], plain: [] as number[] };
    for (const round of rounds) {
      cpuMs.new.push(await cpuMsOfVisit(runtime, `new-${round}`));
      cpuMs.warm.push(await cpuMsOfVisit(runtime, "warm"));
      cpuMs.plain.push(await cpuMsOfVisit(runtime, `plain-${round}`, 100));
    }
    if (runtime.logs.length > 0) throw new Error(`a first request logged: ${runtime.logs}`);
    const results = [
      resultOf("Weir, as shipped", cpuMs.new, { side: "at most", bound: MAX_CPU_MS }),
      resultOf("the same request in an isolate that has served it before", cpuMs.warm),
      resultOf("a plain pass-through", cpuMs.plain),
    ];
    return judge("An isolate's first request", results, METHOD);
  } finally {
    await runtime.stop();
    await origin.stop();
  }
}

const resultOf = (work: string, cpuMs: number[], target?: Result["target"]): Result => ({
  work,
  figure: "CPU, ms",
  value: median(cpuMs),
  shown: withSpread(cpuMs),
  target,
});

/** The harness's bundle would not do, as wrangler's settings change what the script spends. */
async function deployedScript(root: string): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "weir-"));
  try {
    const wrangler = join(ROOT, "node_modules/wrangler/bin/wrangler.js");
    await promisify(execFile)(process.execPath, [wrangler, "deploy", "--dry-run", "--outdir", folder], {
      cwd: root,
      env: { ...process.env, WRANGLER_SEND_METRICS: "false" },
    });
    return await readFile(join(folder, "index.js"), "utf8");
  } finally {
    await rm(folder, { recursive: true });
  }
}

/** Only Linux says this, in nanoseconds. All requests run on workerd's main thread, so its others are left out. */
async function cpuMsOfVisit(runtime: Runtime, name: string, aftermathMs = AFTERMATH_MS): Promise<number> {
  const cpuMs = () => Number.parseInt(readFileSync(`/proc/${runtime.pid}/schedstat`, "utf8"), 10) / 1e6;
  const beforeMs = cpuMs();
  const response = await fetch(`${runtime.urlOf(name)}/articles/1`, { headers: PAGE_HEADERS });
  await response.text();
  if (!response.ok) throw new Error(`${name} answered ${response.status}: ${runtime.logs}`);
  await sleep(aftermathMs);
  return cpuMs() - beforeMs;
}
