import { setTimeout as sleep } from "node:timers/promises";
import { parseAst } from "vitest/node";
import { bundle, ROOT } from "../harness/bundle.ts";
import { startOrigin } from "../harness/origin.ts";
import { Runtime, weir } from "../harness/runtime.ts";
import { shippedVars } from "../harness/shipped.ts";

/** By then the key's object has heard of the request, and the monitor has had its report. */
const AFTERMATH_MS = 3000;

/**
 * The source files whose code runs for an isolate's first proxied request, under the shipped wrangler.toml. That
 * includes the key's object and the monitor, and leaves out what runs as the module loads.
 */
export async function filesOfFirstRequest(root = ROOT): Promise<string[]> {
  const script = await bundle("src/index.ts", { absWorkingDir: root });
  const origin = await startOrigin();
  const worker = await weir({ ...shippedVars(root), ORIGIN: origin.url });
  const runtime = await Runtime.start({ ...worker, script: loggingItsFiles(script) });
  try {
    await (await fetch(runtime.url, { headers: { "CF-Connecting-IP": "192.0.2.7" } })).text();
    if (origin.count !== 1) throw new Error(`the request did not reach the origin: ${runtime.logs}`);
    await sleep(AFTERMATH_MS);
    return [...new Set(runtime.logs.filter((line) => line.startsWith("src/")))].sort();
  } finally {
    await runtime.stop();
    await origin.stop();
  }
}

/** workerd measures no coverage, so each function logs its file's path, with which esbuild heads that part of a bundle. */
function loggingItsFiles(script: string): string {
  const heads = [...script.matchAll(/^\/\/ (\S+\.\w+)$/gm)];
  const insertions = bodiesIn(parseAst(script)).flatMap(({ type, start, end }): Insertion[] => {
    const call = `logFile?.("${heads.findLast(({ index }) => index < start)?.[1]}")`;
    if (type === "BlockStatement") return [{ at: start + 1, text: `${call};` }];
    return [
      { at: start, text: `(${call}, ` },
      { at: end, text: ")" },
    ];
  });
  insertions.sort((a, b) => a.at - b.at);
  const pieces = insertions.map(({ at, text }, index) => text + script.slice(at, insertions[index + 1]?.at));
  return `let logFile;\n${script.slice(0, insertions[0]?.at)}${pieces.join("")}\nlogFile = console.log;`;
}

interface Insertion {
  at: number;
  text: string;
}

interface SyntaxNode {
  type: string;
  start: number;
  end: number;
  body: SyntaxNode;
}

/** The body of every function in a syntax tree. */
function bodiesIn(tree: unknown): SyntaxNode[] {
  if (!tree || typeof tree !== "object") return [];
  const { type, body } = tree as Partial<SyntaxNode>;
  const own = body && type?.includes("Function") ? [body] : [];
  return [...own, ...Object.values(tree).flatMap(bodiesIn)];
}
