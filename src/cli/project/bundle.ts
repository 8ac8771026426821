import { builtinModules } from "node:module";
import { dirname, resolve } from "node:path";
import type { BuildFailure, Plugin } from "esbuild";
import { isWeirsFolder } from "../own-package.ts";
import { loadFromWrangler } from "../wrangler/installed.ts";
import type { Environment } from "./environment.ts";
import { limiterModule, WORKER_MODULE } from "./probe.ts";

const WORKER_FILE = /[\\/](src|dist)[\\/]worker\.[jt]s$/;
const LIMITER_FILE = /[\\/](src|dist)[\\/]limiter[\\/]create-limiter\.[jt]s$/;
/** An import with this ending gets the module itself, and not its wrapper. */
const REAL = "?real";

/** Bundles a Worker as wrangler does, but Weir's two factories tell the probe what they are given. */
export async function bundleForProbe(main: string, { path, tsconfig, alias, define }: Environment) {
  const folder = dirname(path);
  const esbuild: typeof import("esbuild") = loadFromWrangler(folder, "esbuild");
  const { outputFiles, metafile } = await esbuild
    .build({
      entryPoints: [main],
      absWorkingDir: folder,
      tsconfig,
      alias,
      define,
      bundle: true,
      format: "esm",
      target: "es2024",
      conditions: ["workerd", "worker", "browser"],
      external: ["cloudflare:*", "node:*", ...builtinModules],
      loader: { ".html": "text", ".txt": "text", ".sql": "text", ".bin": "binary", ".wasm": "binary" },
      plugins: [tellingFactories],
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
    // Only what the code can reach is kept.
    hasWorker: kept.some((file) => isWeirs(file, WORKER_FILE)),
    hasLimiter: kept.some((file) => isWeirs(file, LIMITER_FILE)),
  };
}

const isWeirs = (file: string, ending: RegExp) =>
  ending.test(file) && isWeirsFolder(file.replace(ending, ""));

const tellingFactories: Plugin = {
  name: "telling-factories",
  setup(build) {
    build.onLoad({ filter: WORKER_FILE }, ({ path }) =>
      isWeirs(path, WORKER_FILE) ? { contents: WORKER_MODULE } : undefined,
    );
    build.onLoad({ filter: LIMITER_FILE }, ({ path, suffix }) =>
      isWeirs(path, LIMITER_FILE) && suffix !== REAL ? { contents: limiterModule(path + REAL) } : undefined,
    );
  },
};
