import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Account, ALICE, type App } from "./app.ts";
import { Installation } from "./installation.ts";
import { copyCode, runPhp, servePhp } from "./php.ts";

const DATA_FOLDERS = "attic cache index locks log media media_attic media_meta meta pages tmp".split(" ");
/** Anybody may read, and users may also edit and upload. */
const RIGHTS = "* @ALL 1\n* @user 8\n";

/** Debian's DokuWiki, with XML-RPC on. */
export async function startDokuWiki(publicUrl: string): Promise<App & { alice: Account }> {
  const app = await Installation.create("dokuwiki", async (installation) => {
    // Without Debian's preload.php, DokuWiki finds its settings in its own folder.
    const site = await copyCode(installation, "/usr/share/dokuwiki", "site", [
      ".htaccess",
      "inc/preload.php",
    ]);
    const conf = await copyCode(installation, "/etc/dokuwiki", "site/conf", ["*.auth.php*", "*local.php*"]);
    for (const name of DATA_FOLDERS) await mkdir(join(site, "data", name), { recursive: true });
    const hash = await runPhp(installation, [
      "-r",
      `echo password_hash('${ALICE.password}', PASSWORD_BCRYPT);`,
    ]);
    await writeFile(join(conf, "users.auth.php"), `${ALICE.user}:${hash}:Alice:${ALICE.email}:user\n`);
    await writeFile(join(conf, "acl.auth.php"), RIGHTS);
    await writeFile(join(conf, "local.php"), settings(publicUrl));
    return servePhp(installation, "/doku.php");
  });
  return { ...app, alice: ALICE };
}

/** The first line is the one that the preset asks for. */
const settings = (publicUrl: string) => `<?php
$conf['baseurl'] = '${publicUrl}';
$conf['savedir'] = './data';
$conf['useacl'] = 1;
$conf['remote'] = 1;
$conf['remoteuser'] = '@user';
$conf['updatecheck'] = 0;
$conf['dnslookups'] = 0;
`;
