import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { App } from "./app.ts";
import { freePort, HOST, Installation } from "./installation.ts";

/** Prometheus with this configuration file. The files that it names are written beside it. */
export function startPrometheus(files: { "prometheus.yml": string } & Record<string, string>): Promise<App> {
  return Installation.create("prometheus", async (installation) => {
    for (const [name, text] of Object.entries(files)) await writeFile(join(installation.folder, name), text);
    const address = `${HOST}:${await freePort()}`;
    const args = [
      "--config.file=prometheus.yml",
      "--storage.tsdb.path=data",
      `--web.listen-address=${address}`,
    ];
    await installation.serve("prometheus", args, `http://${address}/-/ready`);
    return `http://${address}`;
  });
}
