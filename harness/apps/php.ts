import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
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

export const runPhp = (installation: Installation, args: string[]) =>
  installation.run("php", [...flagsFor(installation), ...args]);

/** Serves the folder `site` with PHP's own server, which works on one request at a time. Resolves to its URL. */
export async function servePhp(installation: Installation, readyPath: string): Promise<string> {
  const address = `${HOST}:${await freePort()}`;
  const args = [...flagsFor(installation), "-q", "-S", address, "-t", "site"];
  await installation.serve("php", args, `http://${address}${readyPath}`);
  return `http://${address}`;
}
