import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { ROOT } from "../../harness/bundle.ts";

const BUILDS = join(ROOT, "node_modules/.cache/weir");
const PACKED_FILES = ["package.json", "wrangler.toml"];
const KEEP_BUILDS_MS = 3_600_000;

let building: Promise<string> | undefined;

/** The path of the command, compiled as it is shipped. Test files share one build until a source changes. */
export function builtCommand(): Promise<string> {
  building ??= build();
  return building;
}

async function build(): Promise<string> {
  const sources = readdirSync(join(ROOT, "src"), { recursive: true }).map((path) => `src/${path}`);
  const stamps = [...sources, ...PACKED_FILES].map(
    (path) => `${path} ${statSync(join(ROOT, path), { throwIfNoEntry: false })?.mtimeMs}`,
  );
  const folder = join(BUILDS, createHash("sha256").update(stamps.join()).digest("hex").slice(0, 16));
  if (!existsSync(folder)) {
    mkdirSync(BUILDS, { recursive: true });
    removeOldBuilds();
    const unfinished = mkdtempSync(join(BUILDS, "unfinished-"));
    for (const file of PACKED_FILES) cpSync(join(ROOT, file), join(unfinished, file));
    const args = ["-p", "tsconfig.cli.json", "--outDir", join(unfinished, "dist")];
    await promisify(execFile)(join(ROOT, "node_modules/.bin/tsc"), args, { cwd: ROOT }).catch(
      ({ stdout }) => {
        throw new Error(`The command does not compile:\n${stdout}`);
      },
    );
    try {
      renameSync(unfinished, folder);
    } catch {
      // Another test file has finished the same build first.
      rmSync(unfinished, { recursive: true });
    }
  }
  return join(folder, "dist/cli/main.js");
}

function removeOldBuilds(): void {
  for (const name of readdirSync(BUILDS)) {
    const madeAtMs = statSync(join(BUILDS, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - madeAtMs > KEEP_BUILDS_MS) rmSync(join(BUILDS, name), { recursive: true, force: true });
  }
}

interface RunOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
  stdin?: string | Uint8Array;
}

/** Runs `weir ...args` to its end. It never inherits the address or the token of a real Weir. */
export async function weir(args: string[], { cwd = ROOT, env, stdin }: RunOptions = {}) {
  const unset = { WEIR_URL: undefined, WEIR_TOKEN: undefined, CLOUDFLARE_ENV: undefined, PORT: undefined };
  const child = spawn(process.execPath, [await builtCommand(), ...args], {
    cwd,
    env: { ...process.env, ...unset, ...env },
  });
  // The command may end without reading its input.
  child.stdin.on("error", () => {}).end(stdin);
  const [stdout, stderr, [exitCode]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return { stdout, stderr, exitCode: exitCode as number };
}
