import { existsSync, readdirSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { freePort, HOST, type Installation } from "./installation.ts";

const MODULES = "/usr/lib/apache2/modules";

/** Uploads may be large, and nothing may open a URL or send mail. */
const phpSettings = (folder: string) => `
upload_max_filesize = 20M
post_max_size = 20M
memory_limit = 256M
display_errors = Off
log_errors = On
session.save_path = ${folder}
allow_url_fopen = Off
disable_functions = curl_exec,curl_multi_exec,fsockopen,stream_socket_client
sendmail_path = /bin/true
`;

/** One process, so that a crawl fills it and leaves the machine a core. Pages are compressed, as Debian has them. */
function apacheSettings(folder: string, address: string): string {
  const modules = ["mpm_prefork", "authz_core", "dir", "mime", "filter", "deflate"];
  const php = readdirSync(MODULES).find((name) => name.startsWith("libphp"));
  return `
    ${modules.map((name) => `LoadModule ${name}_module ${MODULES}/mod_${name}.so`).join("\n")}
    LoadModule php_module ${MODULES}/${php}
    ServerName localhost
    Listen ${address}
    User www-data
    Group www-data
    PidFile apache.pid
    DefaultRuntimeDir .
    ErrorLog error.log
    MaxRequestWorkers 1
    KeepAlive Off
    DocumentRoot site
    DirectoryIndex index.php
    TypesConfig /etc/mime.types
    AddType application/x-httpd-php .php
    AddOutputFilterByType DEFLATE text/html text/xml application/json
    PHPIniDir ${folder}
  `;
}

/** Copies a folder of a Debian package, with what its links lead to, and resolves to the copy's path. */
export async function copyCode(
  installation: Installation,
  source: string,
  target: string,
  without: string[],
): Promise<string> {
  if (!existsSync(source)) throw new Error(`no ${source}: .ci/run shows how to install it`);
  const excluded = without.map((pattern) => `--exclude=./${pattern}`);
  await installation.run("tar", ["-chf", "code.tar", "--ignore-failed-read", ...excluded, "-C", source, "."]);
  const path = join(installation.folder, target);
  await mkdir(path);
  await installation.run("tar", ["-xf", "code.tar", "--no-same-owner", "-C", path]);
  return path;
}

export async function runPhp(installation: Installation, args: string[]): Promise<string> {
  await writeFile(join(installation.folder, "php.ini"), phpSettings(installation.folder));
  return installation.run("php", ["-c", "php.ini", ...args]);
}

/** Serves the folder `site` with Apache and its PHP module, under the settings that `runPhp` has written. Resolves to its URL. */
export async function servePhp(installation: Installation, readyPath: string): Promise<string> {
  const { folder } = installation;
  const address = `${HOST}:${await freePort()}`;
  await writeFile(join(folder, "apache.conf"), apacheSettings(folder, address));
  // Apache will not work as root.
  if (process.getuid?.() === 0) await installation.run("chown", ["-R", "www-data", folder]);
  // Apache ends by signalling its whole process group. Unlike FOREGROUND, this flag gives it one of its own.
  const args = ["-DNO_DETACH", "-d", folder, "-f", "apache.conf"];
  await installation.serve("apache2", args, `http://${address}${readyPath}`);
  return `http://${address}`;
}
