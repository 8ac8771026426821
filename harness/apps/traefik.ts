import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { App } from "./app.ts";
import { freePort, HOST, Installation } from "./installation.ts";

const ROUTES = `
[http.routers.site]
rule = "!PathPrefix(\`/missing\`)"
service = "ping@internal"`;

/**
 * Traefik, which answers 200, or 404 under /missing. It logs each request to `logFolder` as access.log, with its headers.
 * The first are those for /ready that show it is up.
 */
export function startTraefik(logFolder: string, format: string): Promise<App> {
  return Installation.create("traefik", async (installation) => {
    const address = `${HOST}:${await freePort()}`;
    await writeFile(join(installation.folder, "routes.toml"), ROUTES);
    const args = [
      "--global.checkNewVersion=false",
      "--global.sendAnonymousUsage=false",
      `--entryPoints.web.address=${address}`,
      "--providers.file.filename=routes.toml",
      "--ping.manualRouting=true",
      "--ping.entryPoint=web",
      `--accessLog.filePath=${join(logFolder, "access.log")}`,
      `--accessLog.format=${format}`,
      "--accessLog.addInternals=true",
      "--accessLog.fields.headers.defaultMode=keep",
    ];
    await installation.serve("traefik", args, `http://${address}/ready`);
    return `http://${address}`;
  });
}
