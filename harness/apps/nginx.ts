import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { App } from "./app.ts";
import { freePort, HOST, Installation } from "./installation.ts";

const COMMON = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent`;
const COMBINED = `${COMMON} "$http_referer" "$http_user_agent"`;
const JSON_FIELDS =
  "time_iso8601 remote_addr request status request_time host http_referer http_user_agent".split(" ");
/** nginx has `combined` built in, and `main` is the format of the configuration that it ships with. */
export const NGINX_FORMATS = {
  common: `'${COMMON}'`,
  main: `'${COMBINED} "$http_x_forwarded_for"'`,
  vhost: `'$host:$server_port ${COMBINED} $request_time'`,
  timed: `'${COMBINED} "$http_x_forwarded_for" $request_time'`,
  json_escapes: `escape=json '${COMBINED}'`,
  json: `escape=json '${JSON.stringify(Object.fromEntries(JSON_FIELDS.map((name) => [name, `$${name}`])))}'`,
  own: `'$msec|$remote_addr|$status|$request_time '\n '$request_method $scheme://$host$request_uri $http_user_agent'`,
};

/**
 * nginx, which answers "hello", or 404 under /missing. It logs each request to `logFolder` once in each format, as
 * FORMAT.log, and its own messages as error.log.
 */
export function startNginx(logFolder: string): Promise<App> {
  return Installation.create("nginx", async (installation) => {
    const address = `${HOST}:${await freePort()}`;
    const formats = Object.entries(NGINX_FORMATS).map(([name, format]) => `log_format ${name} ${format};`);
    const logs = ["combined", ...Object.keys(NGINX_FORMATS)].map(
      (name) => `access_log "${join(logFolder, `${name}.log`)}" ${name};`,
    );
    const temporaryPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
      (name) => `${name}_temp_path ${name};`,
    );
    const configuration = `
      daemon off;
      master_process off;
      pid nginx.pid;
      error_log "${join(logFolder, "error.log")}" info;
      events {}
      http {
        ${[...temporaryPaths, ...formats, ...logs].join("\n")}
        server {
          listen ${address};
          location = /ready { access_log off; return 200; }
          location /missing { return 404 "gone"; }
          location / { return 200 "hello"; }
        }
      }`;
    await writeFile(join(installation.folder, "nginx.conf"), configuration);
    const args = ["-p", installation.folder, "-c", "nginx.conf", "-e", "stderr"];
    await installation.serve("nginx", args, `http://${address}/ready`);
    return `http://${address}`;
  });
}
