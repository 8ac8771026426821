import { existsSync } from "node:fs";
import { join } from "node:path";
import { freePort, HOST, type Installation } from "./installation.ts";

/** Uploads may be large, and nothing may open a URL or send mail. */
const PHP_SETTINGS = [
  "upload_max_filesize=20M",
  "post_max_size=20M",
  "memory_limit=256M",
  "opcache.enable_cli=1",
  "allow_url_fopen=0",
  "disable_functions=curl_exec,curl_multi_exec,fsockopen,stream_socket_client",
  "sendmail_path=/bin/true",
];
const flagsFor = ({ folder }: Installation) =>
  [...PHP_SETTINGS, `session.save_path=${folder}`].map((setting) => `-d${setting}`);

/** Copies a Debian package's code to the folder `site`, less the links that lead to the system's own settings and data. */
export async function copyPackage(installation: Installation, name: string, without: string[]): Promise<string> {
  const source = join("/usr/share", name);
  if (!existsSync(source)) throw new Error(`no ${source}: install Debian's packages, as .ci/run does`);
  const archive = join(installation.folder, "code.tar");
  const excluded = without.map((path) => `--exclude=./${path}`);
  await installation.run("tar", ["-chf", archive, "--ignore-failed-read", ...excluded, "-C", source, "."]);
  await installation.run("tar", ["-xf", archive, "--one-top-level=site", "--no-same-owner"]);
  return join(installation.folder, "site");
}

export const runPhp = (installation: Installation, args: string[]) =>
  installation.run("php", [...flagsFor(installation), ...args]);

/** Serves the folder `site` with PHP's own server, which works on one request at a time. Resolves to its URL. */
export async function servePhp(installation: Installation, readyPath: string): Promise<string> {
  const address = `${HOST}:${await freePort()}`;
  const args = [...flagsFor(installation), "-q", "-S", address, "-t", "site"];
  await installation.serve("php", args, `http://${address}${readyPath}`);
  return `http://${address}`;
}
