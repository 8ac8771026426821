import { delimiter, dirname, join } from "node:path";
import { ROOT } from "../../harness/bundle.ts";
import type { Line } from "./lines.ts";

/** The environment of a user who works in `directory`, with the line's Node.js and the project's own tools. */
export function shellIn(directory: string, line: Line): NodeJS.ProcessEnv {
  // `npm run` puts the checkout's tools on the PATH, and they must not stand in for the project's.
  const path = (process.env.PATH ?? "").split(delimiter).filter((folder) => !folder.startsWith(ROOT));
  return {
    ...process.env,
    PATH: [join(directory, "node_modules/.bin"), dirname(line.node), ...path].join(delimiter),
    NO_COLOR: "1",
    CLOUDFLARE_CF_FETCH_ENABLED: "false",
    WRANGLER_SEND_METRICS: "false",
    WRANGLER_REGISTRY_PATH: join(directory, ".wrangler/registry"),
    // Whoever runs this may have set these for a real Weir.
    WEIR_URL: undefined,
    WEIR_TOKEN: undefined,
    ORIGIN: undefined,
    CLOUDFLARE_ENV: undefined,
  };
}
