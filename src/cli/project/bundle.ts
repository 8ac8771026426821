import { builtinModules, createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import type { BuildFailure, Plugin } from "esbuild";
import { isWeirsFolder } from "../own-package.ts";
import { findWrangler } from "../wrangler/find.ts";
import type { Environment } from "./environment.ts";
import { CLOUDFLARE_MODULE, EPILOGUE, limiterModule, PROLOGUE, WORKER_MODULE } from "./stand-ins.ts";

const WORKER_FILE = /[\\/](src|dist)[\\/]worker\.[jt]s$/;
const LIMITER_FILE = /[\\/](src|dist)[\\/]limiter[\\/]create-limiter\.[jt]s$/;
/** An import with this ending gets the module itself, and not its wrapper. */
const REAL = "?real";

export interface Bundle {
  script: string;
  exports: string[];
  /** Whether the code can reach `createWorker`, and `createLimiter`. */
  hasWorker: boolean;
  hasLimiter: boolean;
}

/** Bundles a Worker as wrangler does, but with stand-ins for the runtime and for Weir's two factories. */
export async function bundleForNode(environment: Environment & { main: string }): Promise<Bundle> {
  const { path, main, tsconfig, alias, define } = environment;
  const folder = dirname(path);
  const { outputFiles, metafile } = await loadEsbuild(folder)
    .build({
      entryPoints: [main],
      absWorkingDir: folder,
      tsconfig,
      alias,
      define,
      bundle: true,
      format: "esm",
      target: `node${process.versions.node}`,
      conditions: ["workerd", "worker", "browser"],
      external: ["node:*", ...builtinModules],
      loader: { ".html": "text", ".txt": "text", ".sql": "text", ".bin": "binary", ".wasm": "binary" },
      banner: { js: PROLOGUE },
      footer: { js: EPILOGUE },
      plugins: [standIns],
      logLevel: "silent",
      metafile: true,
      write: false,
    })
    .catch((failure: BuildFailure) => {
      const [{ text = failure.message, location } = {}] = failure.errors ?? [];
      throw new Error(location ? `${location.file}, line ${location.line}: ${text}` : text);
    });
  const kept = Object.values(metafile.outputs)
    .flatMap(({ inputs }) => Object.entries(inputs))
    .flatMap(([input, { bytesInOutput }]) => (bytesInOutput > 0 ? resolve(folder, input) : []));
  return {
    script: outputFiles.map(({ text }) => text).join(""),
    exports: Object.values(metafile.outputs).flatMap(({ exports }) => exports),
    hasWorker: kept.some((file) => isWeirs(file, WORKER_FILE)),
    hasLimiter: kept.some((file) => isWeirs(file, LIMITER_FILE)),
  };
}

/** Wrangler brings esbuild, so the package need not make everybody who only wants the client install it. */
function loadEsbuild(folder: string): typeof import("esbuild") {
  try {
    return createRequire(join(findWrangler(folder) ?? folder, "package.json"))("esbuild");
  } catch {
    throw new Error("that needs wrangler, which is not installed in this project");
  }
}

const isWeirs = (file: string, ending: RegExp) =>
  ending.test(file) && isWeirsFolder(file.replace(ending, ""));

const standIns: Plugin = {
  name: "stand-ins",
  setup(build) {
    build.onResolve({ filter: /^cloudflare:/ }, () => ({ path: "runtime", namespace: "cloudflare" }));
    build.onLoad({ filter: /./, namespace: "cloudflare" }, () => ({ contents: CLOUDFLARE_MODULE }));
    build.onLoad({ filter: WORKER_FILE }, ({ path }) =>
      isWeirs(path, WORKER_FILE) ? { contents: WORKER_MODULE } : undefined,
    );
    build.onLoad({ filter: LIMITER_FILE }, ({ path, suffix }) =>
      isWeirs(path, LIMITER_FILE) && suffix !== REAL ? { contents: limiterModule(path + REAL) } : undefined,
    );
  },
};
