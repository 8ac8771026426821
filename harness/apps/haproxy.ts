import { createSocket } from "node:dgram";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { App } from "./app.ts";
import { freePort, HOST, Installation } from "./installation.ts";

/** The ways in which HAProxy wraps a line for syslog. */
export const HAPROXY_LOGS = ["raw", "local", "rfc3164", "rfc5424"];

/**
 * HAProxy with `option httplog`, which answers 200, or 404 under /missing. It writes no files, so what it sends to syslog
 * is kept in `logFolder` once for each of `HAPROXY_LOGS`, as NAME.log.
 */
export async function startHaproxy(logFolder: string): Promise<App> {
  const syslogs = HAPROXY_LOGS.map((name) =>
    createSocket("udp4", (line) => appendFileSync(join(logFolder, `${name}.log`), line)).unref(),
  );
  await Promise.all(syslogs.map((syslog) => once(syslog.bind(0, HOST), "listening")));
  const app = await Installation.create("haproxy", async (installation) => {
    const address = `${HOST}:${await freePort()}`;
    const logs = syslogs.map(
      (syslog, at) => `log ${HOST}:${syslog.address().port} format ${HAPROXY_LOGS[at]} local0`,
    );
    const configuration = `
      global
        nbthread 1
        maxconn 100
      frontend site
        mode http
        bind ${address}
        timeout client 10s
        ${logs.join("\n")}
        option httplog
        option accept-invalid-http-request
        capture request header User-Agent len 64
        monitor-uri /ready
        http-request return status 404 if { path_beg /missing }
        http-request return status 200\n`;
    await writeFile(join(installation.folder, "haproxy.cfg"), configuration);
    await installation.serve("haproxy", ["-db", "-f", "haproxy.cfg"], `http://${address}/ready`);
    return `http://${address}`;
  });
  async function stop() {
    await app.stop();
    for (const syslog of syslogs) syslog.close();
  }
  return { url: app.url, stop };
}
