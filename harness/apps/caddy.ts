import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { App } from "./app.ts";
import { freePort, HOST, Installation } from "./installation.ts";

/** Each log's name, with the settings of its JSON encoder. */
export const CADDY_LOGS = {
  plain: {},
  unix_milli_float: { time_format: "unix_milli_float", duration_format: "nano" },
  unix_nano: { time_format: "unix_nano", duration_format: "string" },
  iso8601: { time_format: "iso8601" },
  rfc3339: { time_format: "rfc3339" },
  rfc3339_nano: { time_format: "rfc3339_nano" },
  wall: { time_format: "wall" },
  wall_milli: { time_format: "wall_milli" },
  wall_nano: { time_format: "wall_nano" },
  common_log: { time_format: "common_log" },
};

/**
 * Caddy, which answers "hello" with a cookie, or 404 under /missing. It logs each request, among its other messages, to
 * `logFolder` once for each of `CADDY_LOGS`, as NAME.log. Its first request is the one for /ready that shows it is up.
 */
export function startCaddy(logFolder: string): Promise<App> {
  return Installation.create("caddy", async (installation) => {
    const address = `${HOST}:${await freePort()}`;
    const logs = Object.entries(CADDY_LOGS).map(([name, settings]) => [
      name,
      {
        writer: { output: "file", filename: join(logFolder, `${name}.log`), roll: false },
        encoder: { format: "json", ...settings },
      },
    ]);
    const hello = { body: "hello", headers: { "Set-Cookie": ["session=secret"], "X-Cost": ["3"] } };
    const routes = [
      {
        match: [{ path: ["/missing*"] }],
        handle: [{ handler: "static_response", status_code: 404, body: "gone" }],
      },
      { handle: [{ handler: "static_response", ...hello }] },
    ];
    const configuration = {
      admin: { disabled: true, config: { persist: false } },
      logging: { logs: Object.fromEntries(logs) },
      apps: {
        http: {
          servers: { site: { listen: [address], automatic_https: { disable: true }, routes, logs: {} } },
        },
      },
    };
    await writeFile(join(installation.folder, "caddy.json"), JSON.stringify(configuration));
    await installation.serve("caddy", ["run", "--config", "caddy.json"], `http://${address}/ready`);
    return `http://${address}`;
  });
}
