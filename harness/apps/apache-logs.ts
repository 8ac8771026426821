import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { App } from "./app.ts";
import { freePort, HOST, Installation } from "./installation.ts";

const COMBINED = String.raw`%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\"`;
/** Each log's directive. The first two are those of Debian's own configuration. */
export const APACHE_FORMATS = {
  combined: `LogFormat "${COMBINED}" combined`,
  vhost_combined: `LogFormat "%v:%p ${COMBINED}" vhost_combined`,
  own: String.raw`LogFormat "%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t\t%a:%{remote}p %V %D \
\"%r\" %>s \"%{X-Forwarded-For}i\"\t%{User-Agent}i" own`,
};

/** Debian's Apache, which answers 200, or 404 under /missing. It logs each request to `logFolder` as FORMAT.log. */
export function startLoggingApache(logFolder: string): Promise<App> {
  return Installation.create("apache", async (installation) => {
    const address = `${HOST}:${await freePort()}`;
    const modules = ["mpm_prefork", "authz_core", "alias"].map(
      (name) => `LoadModule ${name}_module /usr/lib/apache2/modules/mod_${name}.so`,
    );
    const logs = Object.keys(APACHE_FORMATS).map(
      (name) => `CustomLog "${join(logFolder, `${name}.log`)}" ${name} "expr=%{REQUEST_URI} != '/ready'"`,
    );
    const configuration = `
      ${[...modules, ...Object.values(APACHE_FORMATS), ...logs].join("\n")}
      ServerName shop.example
      Listen ${address}
      PidFile apache.pid
      ErrorLog "${join(logFolder, "error.log")}"
      Redirect 404 /missing
      Redirect 200 /`;
    await writeFile(join(installation.folder, "apache.conf"), configuration);
    const args = ["-X", "-d", installation.folder, "-f", "apache.conf"];
    await installation.serve("apache2", args, `http://${address}/ready`);
    return `http://${address}`;
  });
}
