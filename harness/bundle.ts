import { fileURLToPath } from "node:url";
import { type BuildOptions, build } from "esbuild";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

/**
 * Bundles a Worker as wrangler does. `entry` is a path from the project's root, or the Worker's source.
 * The package's own name leads to `src/`, so examples run as they are written.
 */
export async function bundle(
  entry: string | { source: string },
  options: BuildOptions = {},
): Promise<string> {
  const { outputFiles } = await build({
    ...(typeof entry === "string"
      ? { entryPoints: [entry] }
      : { stdin: { contents: entry.source, loader: "ts", resolveDir: options.absWorkingDir ?? ROOT } }),
    absWorkingDir: ROOT,
    bundle: true,
    format: "esm",
    target: "es2024",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*"],
    alias: {
      "edge-weir": "./src/index.ts",
      "edge-weir/client": "./src/client/index.ts",
      "edge-weir/hono": "./src/client/hono.ts",
      "edge-weir/testing": "./src/testing/index.ts",
    },
    ...options,
    write: false,
  });
  return outputFiles.map(({ text }) => text).join("");
}
